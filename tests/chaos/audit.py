"""Compares what Surefoot says became of each record and delivery with what the receiving side applied."""

from dataclasses import dataclass, field


@dataclass
class Tally:
    """Of one workload. The lists hold ids."""

    total: int = 0
    done: int = 0
    unknown: list = field(default_factory=list)
    failed: list = field(default_factory=list)  # and rightly reported as not applied
    duplicates: list = field(default_factory=list)
    unaccounted: list = field(default_factory=list)  # no outcome is reported, or one that is not true
    gave_up: list = field(default_factory=list)  # runs
    out_of_turn: list = field(default_factory=list)
    counted: set = field(default_factory=set)
    retried: int = 0  # by the error queue, unasked

    def count(self, id, outcomes, applied):
        self.total += 1
        self.counted.add(id)
        if applied > 1:
            self.duplicates.append(id)
        if outcomes == ["done"] and applied:
            self.done += 1
        elif outcomes == ["unknown"]:
            self.unknown.append(id)
        elif outcomes == ["not_applied"] and not applied:
            self.failed.append(id)
        else:
            self.unaccounted.append(id)


def outcome_of(run):
    """Of a run that makes one write."""
    if run is None or run.status != "failed":
        return "done" if run and run.status == "completed" else None
    return run.error.get("outcome", "not_applied")

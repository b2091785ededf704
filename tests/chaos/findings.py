"""What a run of chaos found, and what is required of it."""

import statistics
from collections import Counter
from dataclasses import dataclass

from tests.chaos.faults import MIX, RESUME_SECONDS


@dataclass(frozen=True)
class Findings:
    title: str
    faults: list
    drops: Counter
    tallies: dict
    records_under_faults: int
    redeliveries: int
    replays: int
    questions: int
    left_running: list
    failed_exports: list
    crashes: list
    resumptions: list

    @property
    def required(self):
        """Each list must be empty."""
        tallies = self.tallies.items()
        return {
            "duplicates": [id for _, tally in tallies for id in tally.duplicates],
            "unaccounted for": [id for _, tally in tallies for id in tally.unaccounted],
            "runs left running": self.left_running,
            "unknown despite verify or a key": [
                id for workload, tally in tallies if workload.safeguard != "plain" for id in tally.unknown
            ],
            "exports that gave up": self.failed_exports,
            "processes that crashed": [log[-500:] for log in self.crashes],
        }

    @property
    def violations(self):
        return {name: found for name, found in self.required.items() if found}

    @property
    def slow_resumptions(self):
        return [
            f"{flow}: {seconds:.1f} s"
            for fault, flow, seconds in self.resumptions
            if fault.is_alone and seconds > RESUME_SECONDS
        ]

    def __str__(self):
        required = self.required | {f"lone kills' runs not resumed in {RESUME_SECONDS} s": self.slow_resumptions}
        return "\n\n".join(
            [
                self.title,
                _table(("Fault", "count", "on a write", "writes in flight"), self._fault_rows()),
                _table(("Flow", "total", "done", "unknown", "failed", "auto-retried", "duplicates"), self._flow_rows()),
                f"{self.records_under_faults:,} records were applied while faults fell. {self.redeliveries:,} deliveries "
                f"were repeated.\n`verify` asked {self.questions:,} times, and {self.replays:,} keys were seen again.",
                _table(("Seconds to resume", "runs", "median", "most"), self._resumption_rows()),
                _table(("Required to be 0", "found"), [(name, len(found)) for name, found in required.items()]),
                *(f"{name}: {', '.join(found[:10])}" for name, found in required.items() if found),
            ]
        )

    def _fault_rows(self):
        groups = {kind: [one for one in self.faults if one.kind == kind] for kind in MIX}
        for kind, faults in (groups | {"all process faults": self.faults}).items():
            if writes := [len(fault.in_flight) for fault in faults]:
                yield kind, len(faults), sum(map(bool, writes)), sum(writes)
        for when in ("before", "after"):
            yield f"drop a connection {when} applying", *[self.drops[when]] * 3

    def _flow_rows(self):
        for workload, one in self.tallies.items():
            yield (
                workload.name,
                one.total,
                one.done,
                len(one.unknown),
                len(one.failed),
                one.retried,
                len(one.duplicates),
            )

    def _resumption_rows(self):
        for name, is_alone in (("after a lone kill", True), ("after a kill among other faults", False)):
            if times := [seconds for fault, _, seconds in self.resumptions if fault.is_alone == is_alone]:
                yield name, len(times), round(statistics.median(times), 1), round(max(times), 1)


def _table(head, rows):
    lines = [head, *((name, *(f"{number:,}" for number in numbers)) for name, *numbers in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines)

"""What a run of chaos found, and what is required of it."""

import dataclasses
import functools
from collections import Counter
from dataclasses import dataclass

from surefoot.protocol import Bookkeeping
from tests.chaos.faults import MIX, RESUME_SECONDS
from tests.chaos.resumption import percentile


@dataclass(frozen=True)
class Findings:
    title: str
    faults: list
    drops: Counter
    inline_drops: Counter
    ways: Counter
    tallies: dict
    guarded: set  # the workloads whose writes have `verify` or a key
    records_under_faults: int
    redeliveries: int
    replays: int
    questions: int
    unasked: list
    left_running: list
    stalls: list
    crashes: list
    resumptions: list

    @staticmethod
    def together(results):
        return dataclasses.replace(functools.reduce(_add, results), title="Together")

    @property
    def inline_writes(self):
        return self.ways[Bookkeeping.BEGIN_RUN.value] + self.ways[Bookkeeping.INLINE_STEPS.value]

    @property
    def sliced_writes(self):
        return self.ways[Bookkeeping.LOOP_SLICE.value]

    @property
    def required(self):
        """Each list must be empty."""

        def all_of(field, names=self.tallies):
            return [id for name in names for id in getattr(self.tallies[name], field)]

        return {
            "duplicates": all_of("duplicates"),
            "lost or unaccounted for": all_of("unaccounted"),
            "applied, though nobody asked for it": self.unasked,
            "runs left running": self.left_running,
            "unknown despite verify or a key": all_of("unknown", self.guarded),
            "writes out of turn": all_of("out_of_turn"),
            "exports that gave up": all_of("gave_up"),
            "standstills": self.stalls,
            "processes that crashed": [log[-500:] for log in self.crashes],
        }

    @property
    def violations(self):
        return {name: found for name, found in self.required.items() if found}

    @property
    def is_slow(self):
        return percentile([one.seconds for one in self.resumptions] or [0], 0.99) > RESUME_SECONDS

    def __str__(self):
        return "\n\n".join(
            [
                self.title,
                _table(("Fault", "count", "on a write", "writes in flight", "of them inline"), self._fault_rows()),
                _table(("Workload", "total", "done", "unknown", "failed", "auto-retried", "duplicates"), self._rows()),
                f"{self.records_under_faults:,} records were applied while faults fell. {self.redeliveries:,} deliveries "
                f"were repeated.\n`verify` asked {self.questions:,} times, and {self.replays:,} keys were seen again.\n"
                f"{self.inline_writes:,} writes were sent inline, and {self.sliced_writes:,} more in a loop's slices.",
                _table(("Seconds to resume", "runs", "median", "99th percentile", "most"), self._resumption_rows()),
                *[f"Too slow: the 99th percentile of all is over {RESUME_SECONDS} s. {self._slowest()}"] * self.is_slow,
                _table(("Required to be 0", "found"), [(name, len(found)) for name, found in self.required.items()]),
                *(f"{name}: {', '.join(found[:10])}" for name, found in self.violations.items()),
            ]
        )

    def _slowest(self):
        slowest = sorted(self.resumptions, key=lambda one: -one.seconds)[:10]
        return "".join(f"\n{one.seconds:.1f} s for the run {one.run} ({one.kind})" for one in slowest)

    def _fault_rows(self):
        groups = {kind: [one for one in self.faults if one.kind == kind] for kind in MIX}
        for kind, faults in (groups | {"all process faults": self.faults}).items():
            if writes := [fault.writes for fault in faults]:
                yield kind, len(faults), sum(map(bool, writes)), sum(writes), sum(one.inline_writes for one in faults)
        for when in ("before", "after"):
            yield f"drop a connection {when} applying", *[self.drops[when]] * 3, self.inline_drops[when]

    def _rows(self):
        for name, one in self.tallies.items():
            yield name, one.total, one.done, len(one.unknown), len(one.failed), one.retried, len(one.duplicates)

    def _resumption_rows(self):
        found = self.resumptions
        groups = {kind: [one.seconds for one in found if one.kind == kind] for kind in MIX} | {
            "a lone kill": [one.seconds for one in found if one.is_alone],
            "all": [one.seconds for one in found],
            "all, counting the outages too": [one.with_outages for one in found],
        }
        for name, times in groups.items():
            if times:
                yield name, len(times), *(round(percentile(times, share), 1) for share in (0.5, 0.99, 1))


def _add(one, other):
    if dataclasses.is_dataclass(one):
        return type(one)(**{name: _add(value, getattr(other, name)) for name, value in vars(one).items()})
    if type(one) is dict:
        return {name: _add(value, other[name]) for name, value in one.items()}
    return one | other if isinstance(one, set) else one + other


def _table(head, rows):
    lines = [head, *((name, *(f"{number:,}" for number in numbers)) for name, *numbers in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines)

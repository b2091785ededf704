"""Replays the runs that an earlier version began with inline reads. No new plan has `stretches`."""

from collections.abc import Iterable

from surefoot.flow.plan import Node, Plan, StepStatus, cause_of_skip, flatten
from surefoot.protocol import Bookkeeping, ReadProgress, ReadSequence, RunRef
from surefoot.workflows.calls import LocalActivities


class InlineReads:
    def __init__(self, run: RunRef, local: LocalActivities, plan: Plan) -> None:
        self._run, self._local = run, local
        nodes = {node.id: node for node in flatten(plan.steps)}
        self._sequences = {sequence[0]: [nodes[step] for step in sequence] for sequence in plan.stretches}
        self._waits: dict[str, float] = {}

    async def take(self, node: Node, statuses: dict[str, StepStatus]) -> float:
        """Marks in `statuses` the steps that have succeeded. Returns how long this one must wait for its activity."""
        if steps := list(_unskipped(self._sequences.get(node.id, ()), dict(statuses))):
            sequence = ReadSequence(self._run, steps)
            progress = await self._local.call(Bookkeeping.INLINE_READS, sequence, ReadProgress, is_long=True)
            statuses |= dict.fromkeys(steps[: progress.succeeded], StepStatus.SUCCEEDED)
            if progress.succeeded < len(steps):
                self._waits[steps[progress.succeeded]] = progress.wait
        return self._waits.get(node.id, 0)


def _unskipped(sequence: Iterable[Node], statuses: dict[str, StepStatus]) -> Iterable[str]:
    for node in sequence:
        if cause_of_skip(node, statuses):
            return
        statuses[node.id] = StepStatus.SUCCEEDED
        yield node.id

"""Says which steps of a flow may run inline, meaning in one activity with the steps before and after them.

Such a step has nothing beside it, since the workflow could not attend to that meanwhile. It also does all its work in
one attempt or one transaction.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

from surefoot.flow.plan import Node
from surefoot.flow.steps import Step

# These wait, end their block, can take hours, or are carried out by other workflows.
_NEVER_INLINE = ("export", "import", "loop", "stop", "wait")
_LONGEST_TIMEOUT = 300  # Temporal gives up a workflow task that a local activity has held for long


def _needs_own_activity(step: Step) -> bool:
    """A plugin's code may ask Temporal about its activity."""
    return step.type in _NEVER_INLINE or step.is_plugin or (getattr(step, "timeout", 0) or 0) > _LONGEST_TIMEOUT


class InlineRule:
    def __init__(self, steps: list[Node], models: Mapping[str, Step]) -> None:
        self._own_activity = {step for step, model in models.items() if _needs_own_activity(model)}
        self._alone: set[str] = set()
        self.steps = self._in_order(steps)
        self.outside_loops = list(filter(self._may_end, self._alone_among(self.steps, into_loops=False)))
        self.alone_in_run = {node.id: node for node in self._alone_among(self.steps, into_loops=True)}
        loops = (node for node in self.alone_in_run.values() if node.type == "loop")
        self.loop_bodies = {loop.id: body for loop in loops if all(map(self._may_end, body := loop.blocks[""]))}

    def is_alone(self, node: Node) -> bool:
        return node.id in self._alone

    def can_perform(self, node: Node) -> bool:
        """Any other step can only be skipped inline."""
        return not (node.id in self._own_activity or node.has_pages or node.calls_flow or node.waits)

    def _may_end(self, node: Node) -> bool:
        return self.is_alone(node) and (self.can_perform(node) or node.has_condition or node.disabled)

    def _in_order(self, block: list[Node]) -> list[Node]:
        """Puts each step after those that it waits for, and notes which never overlap with another of their block."""
        waits = {node.id: node.waits_for for node in block}
        before: dict[str, set[str]] = {}
        for step in TopologicalSorter(waits).static_order():
            before[step] = set(waits[step]).union(*(before[other] for other in waits[step]))
        for step, earlier in before.items():
            if len(earlier) + sum(step in others for others in before.values()) == len(block) - 1:
                self._alone.add(step)
        return [
            replace(node, blocks={name: self._in_order(inner) for name, inner in node.blocks.items()})
            for node in sorted(block, key=lambda node: len(before[node.id]))
        ]

    def _alone_among(self, block: list[Node], *, into_loops: bool) -> Iterator[Node]:
        """The steps during which no other step of the whole run can be running."""
        for node in block:
            if node.id in self._alone:
                yield node
                if node.type == "path" or (into_loops and node.type == "loop" and node.concurrency == 1):
                    for inner in node.blocks.values():
                        yield from self._alone_among(inner, into_loops=into_loops)

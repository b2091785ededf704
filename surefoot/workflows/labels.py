"""Names flows and steps in Temporal's UI. A replay compares no label, so they can change without a patch."""

from typing import TypedDict

from temporalio import workflow
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from surefoot.flow.labels import details, summary
from surefoot.protocol import FLOW_ATTRIBUTE, STEP_ATTRIBUTE, InlineCall, RunRef, StepCall

_FLOW, _STEP = map(SearchAttributeKey.for_keyword, (FLOW_ATTRIBUTE, STEP_ATTRIBUTE))
_KEYWORD_CHARACTERS = 255  # the column of a SQL visibility store


class ChildLabels(TypedDict):
    static_summary: str
    static_details: str
    search_attributes: TypedSearchAttributes | None


def of_message(message: object) -> str | None:
    """The summary of an activity or a timer: the steps that it is for."""
    if isinstance(message, InlineCall):
        return summary(f"{message.first_step} and the quick steps after it")
    if not isinstance(call := getattr(message, "call", message), StepCall):
        return None
    return summary(call.place if call.page <= 1 else f"{call.place}, page {call.page}")


def of_step(call: StepCall) -> ChildLabels:
    return _labels(call.run, call.place, call.step, details(flow=call.run.flow, step=call.place, run=call.run.id))


def show_progress(call: StepCall, **progress: str) -> None:
    """A workflow that continues as new loses its summary and details, but can say this when it is asked."""
    workflow.set_current_details(details(flow=call.run.flow, step=call.place, **progress))


def of_undos(run: RunRef) -> ChildLabels:
    return _labels(run, "undo", None, details(flow=run.flow, undoes=run.id))


def of_run(run: RunRef) -> ChildLabels:
    by = run.called_by
    caller = {"parent_flow": by.run.flow, "parent_step": by.place, "parent_run": by.run.id} if by else {}
    return _labels(run, "", None, details(flow=run.flow, run=run.id, **caller))


def set_flow_attribute(flow: str) -> None:
    """Unlike the rest, this is an event of the history."""
    workflow.upsert_search_attributes([_FLOW.value_set(flow)])


def _labels(run: RunRef, part: str, step: str | None, about: str) -> ChildLabels:
    """An attribute that is not registered would block the workflow. Its own having one shows that they are."""
    attributes = None
    if workflow.info().typed_search_attributes.get(_FLOW):
        values = {_FLOW: run.flow, _STEP: step}
        pairs = [SearchAttributePair(key, value[:_KEYWORD_CHARACTERS]) for key, value in values.items() if value]
        attributes = TypedSearchAttributes(pairs)
    return ChildLabels(static_summary=summary(run.flow, part), static_details=about, search_attributes=attributes)

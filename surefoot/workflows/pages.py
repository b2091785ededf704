"""The workflow of one paginated read. Each page is an activity, so each has its own retries."""

from dataclasses import replace

from temporalio import workflow

from surefoot.workflows import labels
from surefoot.workflows.calls import PAGES_WORKFLOW, ChildCall, ChildResult, call_step_activity
from surefoot.workflows.endings import HALT_SIGNAL, Ending, StopSignal, ending_for

_PAGES_PER_HISTORY = 250


@workflow.defn(name=PAGES_WORKFLOW)
class PagesWorkflow:
    def __init__(self) -> None:
        self._stop_signal = StopSignal()

    @workflow.run
    async def run(self, read: ChildCall) -> ChildResult:
        labels.show_progress(read.call, from_page=f"{read.next:,}")
        try:
            for page in range(read.next, read.next + _PAGES_PER_HISTORY):
                result = await call_step_activity(read.node, replace(read.call, page=page), self._stop_signal)
                if not result.has_next_page:
                    return ChildResult()
            self._stop_signal.check()
        except Exception as error:
            return ChildResult(ending_for(error))
        return workflow.continue_as_new(replace(read, next=read.next + _PAGES_PER_HISTORY))

    @workflow.signal(name=HALT_SIGNAL)
    def halt(self, ending: Ending) -> None:
        self._stop_signal.set(ending)

"""The expressions of `path`, `wait` and `stop`. Workflow code acts on what they decide."""

from surefoot.activities.work import Work, encode
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import PathStep, StopStep, WaitStep
from surefoot.flow.times import parse_duration
from surefoot.protocol import StepResult
from surefoot.store import steps


def choose_branch(work: Work[PathStep]) -> StepResult:
    """A resumed run keeps to a branch that succeeded, or the writes of two branches could both be sent."""
    branches = work.step.branches
    chosen = steps.output_of(work.connection, work.place) if work.begin() else work.earlier_output()
    kept = [name for name in (None, *branches) if chosen == encode({"branch": name})]
    if kept:
        branch = kept[0]
    else:
        work.load_names()
        branch = next((name for name, one in branches.items() if one.when is None or work.evaluate(one.when)), None)
    steps.update(work.connection, work.place, output=encode({"branch": branch}))
    return StepResult(branch=branch)


def begin_wait(work: Work[WaitStep]) -> StepResult:
    work.begin()
    if (earlier := work.earlier_output()) is not None:
        work.reuse(earlier)
        return StepResult()
    work.load_names()
    try:
        return StepResult(seconds=parse_duration(work.evaluate(work.step.duration)))
    except ValueError as error:
        raise StepError(Code.CONFIG_ERROR, str(error)) from None


def run_stop(work: Work[StopStep]) -> StepResult:
    work.begin()
    if work.step.fail is not None:
        work.load_names()
        raise StepError(Code.STOPPED, values.as_text(work.evaluate(work.step.fail)))
    steps.update(work.connection, work.place, status=StepStatus.SUCCEEDED)
    return StepResult()

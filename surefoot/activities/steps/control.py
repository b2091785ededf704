"""The expressions of `path`, `wait` and `stop`. Workflow code acts on what they decide."""

from surefoot.activities.runtime.context import StepContext, encode
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import field_text, is_true
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import PathStep, StopStep, WaitStep
from surefoot.flow.times import parse_duration
from surefoot.protocol import StepResult
from surefoot.store import ledger, steps
from surefoot.store.places import place_of
from surefoot.store.steps import StepRow


def choose_branch(context: StepContext[PathStep]) -> StepResult:
    branches = context.step.branches
    is_new = context.begin() is None
    earlier = {steps.output_of(context.connection, place_of(row)): row for row in context.in_earlier_runs()}
    if is_new:
        written = (output for output, row in earlier.items() if _has_written(context, row))
        chosen = next(written, None) or context.earlier_output()
    else:
        chosen = steps.output_of(context.connection, context.place)
    if kept := [name for name in (None, *branches) if chosen == encode({"branch": name})]:
        branch = kept[0]
    else:
        context.load_names()
        holding = (name for name, one in branches.items() if one.when is None or is_true(context.evaluate(one.when)))
        branch = next(holding, None)
    output = encode({"branch": branch})
    steps.update(context.connection, context.place, output=output, reused=output in earlier)
    return StepResult(branch=branch)


def _has_written(context: StepContext[PathStep], earlier: StepRow) -> bool:
    """A resume stays in a branch that has written, unless it ended with `stop`. Else two branches could both write."""
    if earlier.error and earlier.error.code in (Code.STOPPED, Code.REJECTED):
        return False
    scope, path = place_of(earlier).scope, context.vertex
    inner = (one for one in context.loaded.graph.inside(path) if one.loops == path.loops)
    places = (scope.step(context.loader.id_in(earlier.run_id, one.id)) for one in inner)
    return any(ledger.written_within(context.connection, place) for place in places)


def begin_wait(context: StepContext[WaitStep]) -> StepResult:
    context.begin()
    if (earlier := context.earlier_output()) is not None:
        context.reuse(earlier)
        return StepResult()
    context.load_names()
    try:
        return StepResult(seconds=parse_duration(context.evaluate(context.step.duration)))
    except ValueError as error:
        raise StepError(Code.CONFIG_ERROR, str(error)) from None


def run_stop(context: StepContext[StopStep]) -> StepResult:
    context.begin()
    for code, message in ((Code.STOPPED, context.step.fail), (Code.REJECTED, context.step.reject)):
        if message is not None:
            context.load_names()
            raise StepError(code, field_text(message, context.evaluate(message)))
    steps.update(context.connection, context.place, status=StepStatus.SUCCEEDED)
    return StepResult()

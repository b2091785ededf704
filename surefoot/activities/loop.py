"""A loop's items and results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from sqlalchemy import Connection

from surefoot.activities.names import evaluate_result
from surefoot.activities.services import Services
from surefoot.activities.work import Work, digest, encode, place_of_call, require_storable
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import LoopStep
from surefoot.flow.values import Json
from surefoot.protocol import Iteration, IterationsEnd, LoopEnd, StepResult
from surefoot.store import iterations, runs, steps
from surefoot.store.iterations import NewIteration
from surefoot.store.places import place_of


def begin_loop(work: Work[LoopStep]) -> StepResult:
    is_new = work.begin() is None
    opened = work.in_earlier_runs()
    work.now = opened[0].started_at if opened else work.now
    work.load_names()
    if opened and (first_run := runs.get(work.connection, opened[0].run_id)):
        # An item that holds `now` or `run.id` would otherwise look new to a resumed run, and be sent again.
        work.names["run"] = work.loader.describe(first_run)
    new = list(_identify(work, _items(work)))
    done = {row.identity: row.result for loop in opened for row in iterations.flawless(work.connection, place_of(loop))}
    # The last iteration is always walked, so that the report has one to show.
    reused = len(list(takewhile(lambda one: one.identity in done, new[:-1])))
    new[:reused] = [one._replace(flawless=True, result=done[one.identity]) for one in new[:reused]]
    if is_new:
        iterations.create(work.connection, work.place, new)
    return StepResult(count=len(new), reused=reused)


def _items(work: Work[LoopStep]) -> Sequence[Json]:
    if work.step.range is None:
        items = work.evaluate_list("items", work.step.items)
        _require_few_enough(len(items))
        return items
    bounds = work.evaluate_list("range", work.step.range)
    if [type(bound) for bound in bounds] != [int, int]:
        message = f"`range` must be two whole numbers, not {values.dump_text(bounds)}"
        raise StepError(Code.EXPRESSION_ERROR, message, "Text is never taken for a number. Read one with `| int`.")
    _require_few_enough(bounds[1] - bounds[0] + 1)
    return range(bounds[0], bounds[1] + 1)


def _require_few_enough(count: int) -> None:
    if count > limits.LOOP_ITEMS:
        raise StepError(Code.TOO_LARGE, f"The loop has {count:,} items, and the limit is {limits.LOOP_ITEMS:,}")


def _identify(work: Work[LoopStep], items: Sequence[Json]) -> Iterator[NewIteration]:
    """An item is known by its content, and among equal ones by its turn."""
    seen: Counter[str] = Counter()
    for item in items:
        content = digest(values.dump(item, sort_keys=True))
        seen[content] += 1
        yield NewIteration(digest(work.item_identity, content, str(seen[content])), encode(item))


def end_iterations(connection: Connection, services: Services, ended: IterationsEnd) -> None:
    work: Work[LoopStep] = Work(services, connection, ended.call)
    if work.step.has_result:
        references = [reference for reference in work.vertex.references if reference.part.after_inner_steps]
        for index in ended.reached_end:
            names = work.loader.load(references, [*ended.call.scope, Iteration(ended.call.step, index)], work.now)
            iterations.save_result(
                connection, work.place.iteration(index), encode(evaluate_result(work.step.result, names))
            )
    else:
        last_step = list(work.step.steps)[-1]
        iterations.copy_outputs(
            connection, (work.place.iteration(index).step(last_step) for index in ended.reached_end)
        )
    iterations.mark_flawless(connection, map(work.place.iteration, ended.flawless))


def end_loop(connection: Connection, services: Services, end: LoopEnd) -> None:
    place = place_of_call(end.call)
    size = iterations.results_size(connection, place)
    if end.succeeded:
        require_storable(size)
    results = iterations.results(connection, place) if size <= limits.VALUE_BYTES else []
    output = b'{"results":[%b],"count":%d}' % (b",".join(results), len(results))
    status = StepStatus.SUCCEEDED if end.succeeded else StepStatus.RUNNING
    steps.update(connection, place, status=status, shown=end.shown, output=output)

"""A loop's items and results."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext, encode, find_run, place_of_call, require_storable
from surefoot.activities.runtime.names import evaluate_result
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps import listing
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.plan import Iteration, StepStatus
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.steps import LoopStep
from surefoot.flow.values import Json
from surefoot.protocol import IterationsEnd, LoopEnd, StepResult
from surefoot.store import errors, flows, iterations, ledger, steps, warnings
from surefoot.store.exports import manifests, outcomes
from surefoot.store.iterations import NewIteration
from surefoot.store.places import place_of
from surefoot.store.steps import StepRow


def begin_loop(context: StepContext[LoopStep]) -> StepResult:
    run, result = context.run, _begin(context)
    can_slice = context.vertex.id in context.loaded.inline_rule.loop_bodies
    has_slices = can_slice and context.services.may_run_inline(context.connection, run)
    return replace(result, definition=run.definition) if has_slices else result


def _begin(context: StepContext[LoopStep]) -> StepResult:
    is_new = context.begin() is None
    opened = context.in_earlier_runs()
    listing.load_names_as_at_first(context)
    if context.run.follow_up_step == context.vertex.id:
        return _begin_retry(context, is_new=is_new)
    items = _items(context)
    up_to_date = (place_of(loop) for loop in opened if _is_up_to_date(context, loop))
    reusable = {loop: iterations.flawless(context.connection, loop) for loop in up_to_date}
    done = {row.identity: row.result for rows in reusable.values() for row in rows}
    manifest = listing.create_manifest(context, None, items) if is_new and context.step.queues else None
    identities: list[str] = []
    for entries in listing.in_slices(listing.entries_of(context, items)):
        identities += (entry.work for entry in entries)
        if is_new:
            new = [NewIteration(one.work, encode(one.data), one.work in done, done.get(one.work)) for one in entries]
            iterations.create(context.connection, context.place, new, start=entries[0].n)
        if manifest:
            manifests.add(context.connection, manifest, entries)
    _refuse_changed_items(context, opened, set(identities))
    if is_new:
        positions = {identity: position for position, identity in enumerate(identities)}
        for earlier, rows in reusable.items():
            moves = {row.position: positions[row.identity] for row in rows if row.identity in positions}
            warnings.copy_iterations(context.connection, earlier, context.place, moves)
        if opened and opened[-1].status == StepStatus.SUCCEEDED and all(one in done for one in identities):
            steps.update(context.connection, context.place, reused=True)
    if manifest:
        listing.carry_over(context, manifest)
    # The last iteration always runs, so that the report has one to show.
    return StepResult(count=len(identities), reused=len(list(takewhile(done.__contains__, identities[:-1]))))


def _begin_retry(context: StepContext[LoopStep], *, is_new: bool) -> StepResult:
    manifest = listing.find_manifest(context)
    assert manifest
    if is_new:
        entries = manifests.unsent_after(context.connection, manifest, -1, limits.LOOP_ITEMS)
        new = [NewIteration(entry.work, encode(entry.data), first_position=entry.first_n) for entry in entries]
        iterations.create(context.connection, context.place, new)
    return StepResult(count=manifests.count(context.connection, manifest)["total"])


def _is_up_to_date(context: StepContext[LoopStep], earlier: StepRow) -> bool:
    """Whether whole iterations can be reused. If not, each runs again, and reuses the steps that it can."""
    inner = context.loaded.graph.inside(context.vertex)
    then = flows.definition_of_run(context.connection, earlier.run_id)
    references = (reference for one in inner for reference in one.references)
    return {one.id for one in inner} <= then.steps.keys() and not context.has_newer_inputs(earlier, references)


def _refuse_changed_items(context: StepContext[LoopStep], opened: list[StepRow], identities: set[str]) -> None:
    known: set[str] = set()
    written: set[str] = set()
    for loop in map(place_of, opened):
        by_position = iterations.identities(context.connection, loop)
        known.update(by_position)
        places = ledger.written_within(context.connection, loop)
        written.update(by_position[place.position_in(loop)] for place in places)
    listing.refuse_changed_items(known, written, identities)


def _items(context: StepContext[LoopStep]) -> Sequence[Json]:
    if context.step.range is None:
        items = listing.items_of(context, context.step.items)
        _require_few_enough(len(items))
        return items
    bounds = context.evaluate_list("range", context.step.range)
    if [type(bound) for bound in bounds] != [int, int]:
        message = f"`range` must be two whole numbers, not {values.dump_text(bounds)}"
        raise StepError(Code.EXPRESSION_ERROR, message, "Text is never taken for a number. Read one with `| int`.")
    _require_few_enough(bounds[1] - bounds[0] + 1)
    return range(bounds[0], bounds[1] + 1)


def _require_few_enough(count: int) -> None:
    if count > limits.LOOP_ITEMS:
        raise StepError(Code.TOO_LARGE, f"The loop has {count:,} items, and the limit is {limits.LOOP_ITEMS:,}")


def end_iterations(connection: Connection, services: Services, ended: IterationsEnd) -> None:
    context: StepContext[LoopStep] = StepContext(services, connection, ended.call)
    if context.step.has_result:
        references = [reference for reference in context.vertex.references if reference.part.after_inner_steps]
        for index in ended.reached_end:
            names = context.loader.load(references, [*ended.call.scope, Iteration(ended.call.step, index)], context.now)
            with context.noting_nulls():
                result = evaluate_result(context.step.result, names)
            iterations.save_result(connection, context.place.iteration(index), encode(result))
        context.save_warnings(connection)
    else:
        last_step = list(context.step.steps)[-1]
        places = (context.place.iteration(index).step(last_step) for index in ended.reached_end)
        iterations.copy_outputs(connection, places)
    iterations.mark_flawless(connection, map(context.place.iteration, ended.flawless))


def end_loop(connection: Connection, services: Services, end: LoopEnd) -> None:
    place = place_of_call(end.call)
    size = iterations.results_size(connection, place)
    if end.succeeded:
        require_storable(size)
    results = iterations.results(connection, place) if size <= limits.VALUE_BYTES else {}
    output = b'{"results":[%b],"count":%d' % (b",".join(results.values()), len(results))
    output += b',"indexes":%b' % values.dump(list(results))
    if manifest := manifests.get(connection, manifests.id_of(find_run(connection, end.call.run), place)):
        counts = outcomes.close(connection, manifest)
        if counts[RecordStatus.FAILED]:
            errors.expire_surplus(connection, services.settings, manifest.flow, manifest.step)
        output += b',"failed":%d,"held":%d' % (counts[RecordStatus.FAILED], counts[RecordStatus.HELD])
    output += b"}"
    status = StepStatus.SUCCEEDED if end.succeeded else StepStatus.RUNNING
    steps.update(connection, place, status=status, shown=end.shown, output=output)

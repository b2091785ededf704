"""Loads the values that some expressions read, and no others."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from surefoot.activities.runtime.services import Services
from surefoot.exceptions import BadInputError
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.expressions import NoOutput, Template, render
from surefoot.flow.files import READER
from surefoot.flow.graph import Graph, Reference, Vertex
from surefoot.flow.plan import Iteration, StepStatus, gave_nothing
from surefoot.flow.step_names import step_names
from surefoot.flow.steps import LoopStep
from surefoot.flow.steps.waiting import ApprovalStep, WaitingStep
from surefoot.flow.stored_json import ONE_BY_ONE, Path, StoredJson
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.store import flows, iterations, run_vars, runs, sealing, steps, undos, waits
from surefoot.store.places import Place, Scope, scope_of
from surefoot.store.run_files import RunFiles
from surefoot.store.runs import Run
from surefoot.store.step_ids import StepIds
from surefoot.store.waits import WaitRow

Names = dict[str, Json]


class NameLoader:
    def __init__(self, services: Services, connection: Connection, run: Run, graph: Graph) -> None:
        self._services, self._connection, self._run, self._graph = services, connection, run, graph
        # A follow-up run's expressions refer to the run that started it.
        self._chain = [run]
        while parent := self._chain[-1].parent:
            self._chain.append(runs.require(connection, parent))
        self.subject = self._chain[-1]
        self.repeats_read = False  # the step is a read that succeeded in an earlier run, and is sent again
        self.files = RunFiles(services.database, self.subject.file_lineage)
        self.step_ids = StepIds() if run.is_first else StepIds.of(connection, run.lineage)

    @property
    def first_generation(self) -> int:
        """More than 0 only in a child that an undo has made start afresh."""
        return (self._run_value(self.subject, "generation").read([()]) or 0) if self.subject.caller else 0

    def for_undo_in(self, run_id: str) -> "NameLoader":
        loader = NameLoader(self._services, self._connection, runs.require(self._connection, run_id), self._graph)
        loader.step_ids = self.step_ids  # the undo's flow may be newer than that run's
        return loader

    def scope_of(self, within: Sequence[Iteration]) -> Scope:
        return scope_of(self._run.id, [Iteration(self.id_in(self._run.id, one.loop), one.index) for one in within])

    def load(
        self, references: Iterable[Reference], within: Sequence[Iteration], now: float, *, lists_items: bool = False
    ) -> Names:
        """With `lists_items`, the step only goes through its `items`, which may then be a StoredList."""
        paths = [_path_read(reference, lists_items) for reference in references]
        roots = {path[0] for path in paths}
        names: Names = {"now": format_time(now), "run": self.subject.describe(self._services.settings)}
        names[READER] = self.files
        read_steps = {str(path[1]) for path in paths if path[0] == "steps"}
        names["steps"] = {step: self._step(step, within, _under(paths, "steps", step)) for step in read_steps}
        for step in {str(path[1]) for path in paths if path[0] == "steps" and path[2:3] == ("url",)}:
            if isinstance(self._graph.vertices[step].step, WaitingStep):
                names["steps"][step]["url"] = self._address(step, within)
        if asked := [step for step in read_steps if ("undo",) in (path[:1] for path in _under(paths, "steps", step))]:
            outcomes = undos.by_step(self._connection, self.subject)
            for step in asked:
                names["steps"][step]["undo"] = outcomes.get(step)
        for name in roots & {"input", "trigger"}:
            names[name] = self._run_value(self.subject, name).read(_under(paths, name))
        if "vars" in roots and self._graph.flow.vars:
            names["vars"] = self.vars()
        if self.subject.error:
            names["error"] = self.subject.error.to_json()
        if pause := next((run for run in self._chain if run.follow_up == "on_pause"), None):
            names["reason"] = self._run_value(pause, "reason").read([()])
        for depth, iteration in enumerate(within, 1):
            loop = self._graph.vertices[iteration.loop].step
            assert isinstance(loop, LoopStep)
            scope = self.scope_of(within[:depth])
            is_moved = self._run.follow_up_step and "index" in roots
            names["index"] = iterations.first_position(self._connection, scope) if is_moved else iteration.index
            if loop.item_name in roots:
                names[loop.item_name] = self._item(scope).read(_under(paths, loop.item_name))
        return names

    def vars(self) -> dict[str, Json]:
        return run_vars.get(self._connection, self._run.id, self._graph.flow.vars)

    def secrets(self) -> dict[str, str]:
        """Returns every secret that the flow names, since one step's reply may echo what another sent."""
        try:
            return self._services.secrets(self._connection, self._graph.secret_names)
        except BadInputError as error:
            hint = "Give every worker the same SUREFOOT_ENCRYPTION_KEY, or store the secret again."
            raise StepError(Code.CREDENTIAL_ERROR, str(error), hint) from None

    def reserve_wait(self, step_id: str, within: Sequence[Iteration]) -> WaitRow:
        wait_id, place = self._wait_id(step_id, within), self.place_of_step(step_id, within)
        step_type = self._graph.vertices[step_id].step.type
        return waits.reserve(self._connection, wait_id, self.subject.file_lineage, place, step_type)

    def rounds_around(self, vertex: Vertex, within: Sequence[Iteration]) -> list[str]:
        """For a step in `notify`, how often each wait around it has been asked anew, if at all."""
        around = (one.id for one in vertex.containers if isinstance(one.step, WaitingStep))
        rows = (waits.get(self._connection, self._wait_id(step, within)) for step in around)
        return [f"{row.id}/{row.round}" for row in rows if row and row.round]

    def _wait_id(self, step_id: str, within: Sequence[Iteration]) -> str:
        place = self.place_of_step(step_id, within)
        chain = self.subject.key if self._graph.vertices[step_id].in_on_failure else self.subject.lineage
        item = iterations.identity(self._connection, place.scope) if place.loop else ""
        return waits.id_of(chain, self.step_ids.first(step_id), item)

    def _address(self, step_id: str, within: Sequence[Iteration]) -> str:
        settings = self._services.settings
        if isinstance(self._graph.vertices[step_id].step, ApprovalStep):
            return settings.approval_url(self._wait_id(step_id, within))
        wait = self.reserve_wait(step_id, within)
        is_ahead = steps.get(self._connection, self.place_of_step(step_id, within)) is None
        if self.repeats_read and wait.is_taken and is_ahead:
            token = waits.renew_address(self._connection, wait.id)
        else:
            token = waits.token_of(self._connection, wait)
        sealing.watch_for([token])  # so that logs and reports mask it like a secret
        return settings.callback_url(token)

    def _run_value(self, run: Run, name: str) -> StoredJson:
        return self._services.cached((run.key, name), lambda: _sized(runs.get_value(self._connection, run.id, name)))

    def _item(self, scope: Scope) -> StoredJson:
        return self._services.cached((self._run.key, scope), lambda: _sized(iterations.item(self._connection, scope)))

    def _step(self, step_id: str, within: Sequence[Iteration], paths: list[Path]) -> Json:
        def read() -> tuple[tuple[str, Failure | None, StoredJson], int]:
            row = steps.get_with_output(self._connection, place)
            status, error, data = row or (StepStatus.NOT_RUN.value, None, None)
            output, size = _sized(data or b"{}")
            return (status, error, output), size

        place = self.place_of_step(step_id, within)
        status, error, output = self._services.cached((self._run.key, place), read)
        return step_names(step_id, status, error, output.read(_under(paths, "output")))

    def place_of_step(self, step_id: str, within: Sequence[Iteration]) -> Place:
        """Inside a loop that the reader is in too, this is the reader's iteration. Else it is the one reports show."""
        own = {iteration.loop: iteration.index for iteration in within}
        vertex = self._graph.vertices[step_id]
        run = next(run for run in self._chain if _has_step(run, vertex))
        scope = Scope(run.id)
        for loop in vertex.loops:
            place = scope.step(self.id_in(run.id, loop.id))
            scope = place.iteration(own[loop.id]) if loop.id in own else steps.shown_iteration(self._connection, place)
        return scope.step(self.id_in(run.id, step_id))

    def id_in(self, run_id: str, step_id: str) -> str:
        """Returns the id that a step has in another run of the lineage, since it may have been renamed."""
        if not self.step_ids.has_renames:
            return step_id
        definition = flows.get_definition(self._connection, runs.require(self._connection, run_id).definition)
        return self.step_ids.id_in(definition, step_id)


def _has_step(run: Run, vertex: Vertex) -> bool:
    if run.follow_up_step:
        return any(one.id == run.follow_up_step for one in (*vertex.containers, vertex))
    return run.follow_up in (None, vertex.section)


def _sized(data: bytes) -> tuple[StoredJson, int]:
    return StoredJson(data), len(data)


def _path_read(reference: Reference, lists_items: bool) -> Path:
    part, template = reference.part, reference.template
    is_listed = lists_items and part.path == ("items",) and part.value == template.source and template.is_plain_path
    return (*reference.read.path, ONE_BY_ONE) if is_listed or reference.read.is_counted else reference.read.path


def _under(paths: list[Path], *keys: str) -> list[Path]:
    """What is left of each path that may lead to these keys."""
    return [
        path[len(keys) :]
        for path in paths
        if all(own in (key, None, ONE_BY_ONE) for own, key in zip(path, keys, strict=False))
    ]


def evaluate_result(field: Json, names: Names) -> Json:
    """Evaluates a run's `output` or a loop's `result`. These cannot be skipped, so a skipped step gives null."""
    without_output = (step_id for step_id, step in names["steps"].items() if isinstance(step["output"], NoOutput))
    empty = {step_id: names["steps"][step_id] | {"output": NoOutput()} for step_id in without_output}
    names = names | {"steps": names["steps"] | empty}

    def evaluate(template: Template) -> Json:
        try:
            return template.evaluate(names)
        except StepError as error:
            needed = (names["steps"][read.step] for read in template.reads if read.needs_output)
            if error.is_missing_value and any(gave_nothing(step["status"]) for step in needed):
                return None
            raise

    return render(field, evaluate)

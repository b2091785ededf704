"""The context of an activity: one step, in one iteration of one run."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar, cast

from sqlalchemy import Connection

from surefoot import tracing
from surefoot.activities.net.address_guard import written_hosts
from surefoot.activities.net.authenticator import echoable_credentials
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.net.transport import RawReply, RawRequest
from surefoot.activities.runtime import spans
from surefoot.activities.runtime.failures import step_failure, stop_error, to_failure
from surefoot.activities.runtime.names import NameLoader, Names
from surefoot.activities.runtime.services import Services
from surefoot.activities.runtime.undone_reads import refuse_reading_undone
from surefoot.activities.runtime.untried import UnknownResults
from surefoot.exceptions import BadInputError
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.expressions import Piece, Template, compile_template, has_expression, noting_nulls, render
from surefoot.flow.graph import Reference
from surefoot.flow.loading import addresses_in
from surefoot.flow.masking import Mask
from surefoot.flow.plan import UNDER_WAY, RunStatus, StepStatus
from surefoot.flow.record_edits import differences
from surefoot.flow.steps import EffectStep, LoopStep, Step
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.undoing import undo_work, undone_id
from surefoot.flow.values import Json, digest
from surefoot.flow.warnings import WarningCode
from surefoot.protocol import RunRef, StepCall, StopReason
from surefoot.store import iterations, ledger, lineages, runs, scratch, sealing, steps, undos, warnings
from surefoot.store.places import Place, place_of, scope_of
from surefoot.store.runs import Run
from surefoot.store.steps import StepRow

S = TypeVar("S", bound=Step, covariant=True)
P = TypeVar("P", bound=Step)


def place_of_call(call: StepCall) -> Place:
    return scope_of(call.run.id, call.scope).step(call.step)


def find_run(connection: Connection, ref: RunRef) -> Run:
    run = runs.lock(connection, ref.id)
    if run is None or run.key != ref.key:
        hint = "Give the workers and the command the same SUREFOOT_HOME or SUREFOOT_DATABASE_URL."
        raise StepError(Code.CONFIG_ERROR, f"The run {ref.id} is not in the worker's database", hint)
    if run.is_dry != scratch.is_used_by(connection):
        raise StepError(Code.INTERNAL_ERROR, "A dry run, and no other, must work on a scratch copy")
    return run


def require_running(run: Run, *, in_on_failure: bool = False) -> None:
    """Temporal can hand out a task before the workflow knows that the run is cancelled or overdue."""
    if run.status == RunStatus.CANCELLED or (run.cancel_requested and not in_on_failure):
        raise stop_error(StopReason.RUN_CANCELLED, "The run is cancelled")
    if not run.is_running or time.time() > run.deadline or (run.error and not in_on_failure):
        raise stop_error(StopReason.RUN_OVERDUE, "The run is past its limit")
    if run.is_failing and not in_on_failure:
        raise stop_error(StopReason.RUN_FAILING, "Another step has failed the run")


def encode(value: Json) -> bytes:
    data = values.dump(value)
    require_storable(len(data))
    return data


def require_storable(size: int) -> None:
    if size > limits.VALUE_BYTES:
        message = f"The value is larger than the limit of {limits.VALUE_BYTES // limits.MB} MB"
        raise StepError(Code.TOO_LARGE, message, maybe_applied=True)  # if it is a write's output


def require_list(key: str, value: Json) -> list[Json]:
    if not isinstance(value, list):
        hint = "Point it at the list itself. For JSON text use `| from_json`, and for a mapping `| items`."
        raise StepError(Code.EXPRESSION_ERROR, f"`{key}` must be a list, not {values.kind_of(value)}", hint)
    return value


def _reads_any(paths: Iterable[Sequence[object]], changed: Sequence[Sequence[str]]) -> bool:
    return any(
        all(key in (None, name) for key, name in zip(path, one, strict=False)) for path in paths for one in changed
    )


class StepContext(Generic[S]):
    """Is built inside a transaction. The methods that use `connection` must not be called once that has ended."""

    def __init__(self, services: Services, connection: Connection, call: StepCall) -> None:
        self.services, self.connection, self.call = services, connection, call
        self.database, self.clock = services.database, services.clock
        self.run = find_run(connection, call.run)
        self.loaded = services.flow(connection, self.run.definition)
        self.vertex = self.loaded.graph.vertices[call.step]
        self.step = cast(S, self.vertex.step)
        self.place = place_of_call(call)
        self.loader, self._within = NameLoader(services, connection, self.run, self.loaded.graph), call.scope
        undone_work = None
        if self.vertex.undoes:  # it reads what its step read, in the run and the iteration where that succeeded
            source, undone_work = undos.source_of(connection, self.place._replace(run_id=self.run.undone_run))
            self.loader, self._within = self.loader.for_undo_in(source.run_id), source.iterations
        # Each failed run reports its own failure, so a resumed run does not reuse the steps of `on_failure`.
        self.lineage = f"{self.loader.subject.key}/on_failure" if self.vertex.in_on_failure else self.run.lineage
        self.item_identity = iterations.identity(connection, self.loader.scope_of(self._within)) if call.scope else ""
        work = digest(self.lineage, self.loader.step_ids.first(undone_id(call.step)), self.item_identity)
        if rounds := self.loader.rounds_around(self.vertex, self._within):  # whoever is asked anew is told anew
            work = digest(work, *rounds)
        # The generation counts how often an undo has made a resume do the step again.
        work, self.generation = (work, 0) if self.run.is_first else lineages.current_key(connection, work)
        self.generation += self.loader.first_generation
        self._work, self.key = undone_work or work, undo_work(undone_work) if undone_work else work
        self.now = time.time()
        self.names: Names = {}
        self.mask, self.tokens = Mask({}), services.tokens
        self.addresses = self.loaded.addresses
        self.trusted_hosts: set[str] = set()
        self.limiters: set[Limiter] = set()  # that its calls have used
        self.waiter = services.queues.waiter_for(call)
        self._built_at = self.now
        self._warnings: dict[WarningCode, str] = {}
        self.files = self.loader.files
        self.files.warn = self._warnings.setdefault
        self.fingerprint: str | None = None  # if set, it replaces the request's digest in the idempotency key

    @property
    def connections(self) -> Sequence[ConnectionSettings]:
        return list(self.loaded.flow.connections.values())

    @property
    def deadline(self) -> float:
        """The run's, if it is not queued any longer than it has been."""
        return time.time() + self.run.seconds_left

    def begin(self, attempt_count: int = 1) -> StepRow | None:
        """Records that the step has begun. If it had before, returns its row, or raises the error it ended with."""
        row = None
        if not steps.begin(self.connection, self.place, self.key, self.now, attempt_count):
            row = steps.get(self.connection, self.place)
            assert row
            self.now = row.started_at
            if row.status == StepStatus.SUCCEEDED:
                return row
        self._require_running(self.run)
        if row and row.status not in UNDER_WAY:
            raise step_failure(row.error or Failure(Code.INTERNAL_ERROR, "The step has already ended"))
        return row

    def require_still_running(self, connection: Connection) -> None:
        """For a later transaction, by which the run may have been cancelled or have passed its limit."""
        self._require_running(find_run(connection, self.call.run))

    def look_if_running(self, connection: Connection) -> None:
        """Like `require_still_running`, for a transaction that only reads."""
        self._require_running(runs.require(connection, self.run.id))

    def _require_running(self, run: Run) -> None:
        if self.vertex.undoes and not run.is_undoing:
            raise stop_error(StopReason.RUN_OVERDUE, "Undoing is past its limit")
        require_running(run, in_on_failure=self.vertex.in_on_failure or bool(self.vertex.undoes and not run.follow_up))

    def in_earlier_runs(self) -> list[StepRow]:
        has_past = self.run.resumed_from or self.run.follow_up_step not in (None, self.vertex.id)
        return list(steps.in_earlier_runs(self.connection, self.key, self.run.id)) if has_past else []

    def earlier_output(self) -> bytes | None:
        """Returns the step's output from a run that this one resumes, unless it is out of date."""
        earlier = None if self.vertex.undoes else self._last_success()
        if not earlier or self.has_newer_inputs(earlier, self.vertex.references) or self._reads_an_edit(earlier):
            return None
        return steps.output_of(self.connection, place_of(earlier))

    def _last_success(self) -> StepRow | None:
        return next((row for row in reversed(self.in_earlier_runs()) if row.status == StepStatus.SUCCEEDED), None)

    def _reads_an_edit(self, earlier: StepRow) -> bool:
        """An output is out of date once someone has edited a field of the loop's item that the step reads."""
        loop = self.vertex.loops[-1].step if self.vertex.loops else None
        if self.step.is_write or not isinstance(loop, LoopStep) or self.run.follow_up_step is None:
            return False
        then, now = (values.load(iterations.item(self.connection, at.scope)) for at in (place_of(earlier), self.place))
        edited = [(loop.item_name, *edit["at"]) for edit in differences(then, now)]
        return _reads_any((reference.read.path for reference in self.vertex.references), edited)

    def has_newer_inputs(self, earlier: StepRow, references: Iterable[Reference]) -> bool:
        """Whether a step that this one reads has succeeded since `earlier`, which was computed without its output."""
        references = list(references)
        if self._reads_changed_input(earlier, references):
            return True
        read = {reference.read.step for reference in references if reference.read.step}
        rows = (steps.get(self.connection, self.loader.place_of_step(step, self.call.scope)) for step in read)
        return any(row and row.work and steps.succeeded_anew(self.connection, row.work, earlier) for row in rows)

    def _reads_changed_input(self, earlier: StepRow, references: list[Reference]) -> bool:
        """Only a child's input can differ from that of the run which it resumes."""
        paths = [reference.read.path for reference in references if reference.read.path[0] == "input"]
        if not (self.run.caller and paths):
            return False
        then = runs.require(self.connection, earlier.run_id)
        inputs = (runs.get_value(self.connection, one, "input") for one in (then.parent or then.id, self.run.id))
        return _reads_any(paths, [("input", *edit["at"]) for edit in differences(*map(values.load, inputs))])

    def reuse(self, output: bytes) -> None:
        steps.update(self.connection, self.place, status=StepStatus.SUCCEEDED, output=output, reused=True, attempts=0)
        if earlier := self._last_success():
            warnings.copy(self.connection, place_of(earlier), self.place)

    def load_names(self, *, lists_items: bool = False) -> None:
        if self.run.is_dry:
            UnknownResults(self.connection, self.loader, self.loaded.graph).refuse_reader(self.vertex, self.call.scope)
        references = (reference for reference in self.vertex.references if not reference.part.after_inner_steps)
        if isinstance(self.step, EffectStep) and any(one.read.address_of for one in self.vertex.references):
            self.loader.repeats_read = not (self.step.is_write or self._last_success() is None)
        self.names = self.loader.load(references, self._within, self.now, lists_items=lists_items)
        if self.vertex.undoes:
            self._add_names_of_undo(self.vertex.undoes.id)
        elif self.run.follow_up_step:
            refuse_reading_undone(self.connection, self.services, self.run, self.place)

    def _add_names_of_undo(self, step: str) -> None:
        undone = runs.require(self.connection, self.run.undone_run)
        self.names["run"] = undone.describe(self.services.settings)
        self.names["error"] = undone.error and undone.error.to_json()
        # Only the ledger has the output of a write whose reply came late, or that a person settled as done.
        own = self.names["steps"].get(step)
        if own and own["status"] != StepStatus.SUCCEEDED and (entry := ledger.get(self.connection, self._work)):
            own["output"] = values.load(entry.output or b"{}")

    def load_secrets(self) -> None:
        self.names["secrets"] = self.loader.secrets()
        self.mask = Mask(self.names["secrets"])
        proxies = [settings.proxy for settings in self.loaded.flow.connections.values() if settings.proxy]
        self.addresses = self.loaded.addresses + addresses_in({"vars": self.loader.vars()})
        self.trusted_hosts = written_hosts(self.addresses, self.names["secrets"], proxies)
        for template in self.loaded.graph.secret_derivations:  # a reply to this step may echo what another sent
            with contextlib.suppress(StepError):
                self._pieces(template, {})
        for settings in self.loaded.flow.connections.values():
            with contextlib.suppress(StepError, BadInputError):
                self.mask.add(*echoable_credentials(self, settings, self.connection))
        self.mask.add(*sealing.secrets_met())  # in the data that it reads
        sealing.watch_for(self.mask.secrets)

    def noting_nulls(self) -> contextlib.AbstractContextManager[None]:
        """Collects a warning when an expression puts null into text. `save_warnings` stores it."""
        return noting_nulls(lambda message: self._warnings.setdefault(WarningCode.NULL_IN_TEXT, message))

    def warn(self, code: WarningCode, message: str) -> None:
        """`save_warnings` stores it. The message must be masked."""
        self._warnings.setdefault(code, message)

    def limiter(self, name: str, origin: str, settings: ConnectionSettings) -> Limiter:
        self.limiters.add(limiter := self.services.limiter(name, origin, settings))
        return limiter

    def warn_of_outage(self) -> None:
        self.warn(WarningCode.CONNECTION_DOWN, "The connection was down, so its requests had to wait")

    def save_warnings(self, connection: Connection) -> None:
        if any(limiter.was_down_since(self._built_at) for limiter in list(self.limiters)):
            self.warn_of_outage()
        warnings.add(connection, self.place, list(self._warnings.items()))

    def conceal(self, value: Json) -> Json:
        """Masks secrets in a message or a line of a log. Data is never masked."""
        return sealing.conceal(value, self.mask, self.database.keyring)

    def excerpt(self, value: Json, characters: int = 2_000) -> Json:
        """The start of a request or a reply, for the log. Masking comes first, as it would miss half a secret."""
        return values.excerpt(self.conceal(value), characters)

    def failure_of(self, error: StepError) -> Failure:
        return to_failure(error, sealing.conceal_message(error.message, self.mask, self.database.keyring))

    def part(self, step: P, **names: Json) -> "StepContext[P]":
        """Returns a copy for one of the calls that this step makes, with more names for its expressions."""
        part = cast("StepContext[P]", object.__new__(StepContext))
        vars(part).update(vars(self), step=step, names=self.names | names)
        return part

    def evaluate(self, field: Json, **more: Json) -> Json:
        return render(field, lambda template: template.combine(self._pieces(template, more)))

    def evaluate_text(self, field: Json) -> str:
        """Null gives empty text."""
        return "" if (value := self.evaluate(field)) is None else values.as_text(value)

    def evaluate_list(self, key: str, field: Json) -> list[Json]:
        return require_list(key, self.evaluate(field))

    def pieces(self, text: str) -> list[Piece]:
        """Evaluates a text without joining its pieces, so that the caller can escape each value."""
        return self._pieces(compile_template(text), {}) if has_expression(text) else [Piece(text, True, False)]

    async def send(self, request: RawRequest, deadline: float) -> RawReply:
        """Sends through the address guard, unless the flow's author wrote the host."""
        sending = self.services.network.send(request, deadline, is_trusted=request.url.host in self.trusted_hosts)
        return await (spans.in_request_span(request, self.mask, sending) if self.run.trace else sending)

    def span(self, attempt: int | None = None) -> contextlib.AbstractContextManager[tracing.Span]:
        return spans.step_span(self.run, self.call, self.step.type, attempt)

    def _pieces(self, template: Template, more: Names) -> list[Piece]:
        pieces = template.pieces(self.names | more if more else self.names)
        for piece in pieces:
            if piece.secret:
                self.mask.learn(piece.value)
        return pieces

"""Works out what a drilled run did, from the log of its calls."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import structs

from surefoot.client.reports import RunReport, StepReport
from surefoot.drill.redaction import keys_in_clear
from surefoot.drill.responder import Exchange
from surefoot.drill.results import CaseResult, FaultResult, Repeat, SentCall
from surefoot.drill.targets import REQUEST, Target, sends_message, spec_of, targets_of
from surefoot.flow import values
from surefoot.flow.errors import Failure, Outcome
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.masking import Mask
from surefoot.flow.plan import StepStatus
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.steps import ExportStep, HttpStep
from surefoot.flow.steps.methods import READ_METHODS
from surefoot.flow.steps.solana import TransactionStep
from surefoot.flow.undoing import UndoStatus, is_undo_id, undone_id

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z?")
_CHILD_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{12}")
_WAIT_ADDRESS = re.compile(r"(?<=/callbacks/)[\w-]{43}|(?<=/approvals/)[0-9a-f]{32}")


def wildcard_volatile(text: str, run_id: str) -> str:
    """Replaces run ids, timestamps and the addresses of waits, which differ in every run, with `*`."""
    return _TIME.sub("*", _WAIT_ADDRESS.sub("*", _CHILD_RUN_ID.sub("*", text.replace(run_id, "*"))))


@dataclass(frozen=True)
class RunAnalysis:
    loaded: LoadedFlow
    report: RunReport
    log: list[Exchange]
    queue: dict[tuple[str, str | None], int]  # the number of queued errors, by step and outcome
    seconds: float
    missing: list[str]

    @property
    def reached(self) -> set[Target]:
        return {exchange.call.target for exchange in self.log}

    def result(self) -> CaseResult:
        counts = Counter(str(exchange.call.target) for exchange in self.log)
        mask = Mask.of(keys_in_clear(self.loaded))
        return CaseResult(
            report=self.report,
            calls=[_sent_call(exchange, mask) for exchange in self.log],
            requests={name: counts[name] for name in targets_of(self.loaded)},
            told=list(dict.fromkeys(step for step, _ in self._messages())),
            undone=self._with_undo(UndoStatus.SUCCEEDED),
            queued=sum(self.queue.values()),
            repeat=self._repeat(),
            seconds=round(self.seconds, 3),
            missing=self.missing,
        )

    def fault_result(self, target: Target, fault: str, given: dict[str, str], before: "RunAnalysis") -> FaultResult:
        """`before` is the same run without this fault."""
        vertex, step = self.loaded.graph.vertices[target.step], self._report_of(target.step)
        sends = Counter(_request_identity(exchange) for exchange in self.log if exchange.call.target == target)
        is_export = isinstance(vertex.step, ExportStep)
        usual = {(name, text) for name, text in before._messages() if self._section(name) == "steps"}
        told = dict.fromkeys(name for name, text in self._messages() if (name, text) not in usual)
        records = {one.value: step.output[one] for one in RecordStatus if step.output.get(one)} if is_export else None
        return FaultResult(
            step=str(target),
            fault=fault,
            given=given,
            attempts=max(sends.values(), default=0) if is_export or vertex.undoes else step.attempts,
            requests=sends.total(),
            status=step.status,
            error=step.error,
            records=records,
            run=self.report.status,
            run_error=self.report.error,
            skipped=[name for name in self.report.steps if name != target.step and self._was_skipped(name, before)],
            told=[name for name in told if self._section(name) != "on_pause"],
            told_on_pause=[name for name in told if self._section(name) == "on_pause"],
            undone=self._with_undo(UndoStatus.SUCCEEDED),
            not_undone=self._with_undo(UndoStatus.FAILED, UndoStatus.PENDING),
            queued=sum(self.queue.values()),
            repeat=self._repeat(target.step) if spec_of(vertex).is_write else None,
            is_unknown=self._is_unknown(target.step),
            seconds=round(self.seconds, 3),
            missing=self.missing,
        )

    def _report_of(self, step: str) -> StepReport:
        """An undo is reported within its step."""
        report = self.report.steps[undone_id(step)]
        if not is_undo_id(step):
            return report
        status = report.undo.status if report.undo else UndoStatus.PENDING
        as_step = StepStatus.NOT_RUN if status is UndoStatus.PENDING else StepStatus(status.value)
        return structs.replace(report, status=as_step, error=report.undo.error if report.undo else None)

    def _with_undo(self, *statuses: UndoStatus) -> list[str]:
        return [name for name, step in self.report.steps.items() if step.undo and step.undo.status in statuses]

    def _is_unknown(self, step: str) -> bool:
        error = self._report_of(step).error
        is_listed = any(place.rpartition("/")[2] == step.rpartition("/")[2] for place in self.report.unknown_writes)
        return is_listed or bool(error and Failure.from_json(error).is_unknown) or (step, Outcome.UNKNOWN) in self.queue

    def _was_skipped(self, step: str, before: "RunAnalysis") -> bool:
        was, now = before.report.steps[step].status, self.report.steps[step].status
        return was is StepStatus.SUCCEEDED and now not in (StepStatus.SUCCEEDED, StepStatus.FAILED)

    def _section(self, step: str) -> str:
        return self.loaded.graph.vertices[step].section

    def _messages(self) -> Iterator[tuple[str, str]]:
        for exchange in self.log:
            step, reply = exchange.call.target.step, exchange.reply
            is_message = sends_message(self.loaded.graph.vertices[step]) or self._section(step) != "steps"
            if is_message and self._is_write(exchange) and reply.fault is None and reply.status < 300:
                yield step, wildcard_volatile(values.dump_text(exchange.call.body), self.report.run_id)

    def _is_write(self, exchange: Exchange) -> bool:
        step, role = exchange.call.target
        spec = spec_of(self.loaded.graph.vertices[step], role)
        only_reads = exchange.call.method in READ_METHODS and spec.effect is None  # after a 303, or before paying
        return role == "payment" or (role in (REQUEST, "update", "delete") and spec.is_write and not only_reads)

    def _repeat(self, step: str | None = None) -> Repeat:
        maybe_applied: dict[object, tuple[int, Exchange]] = {}
        verified_at: dict[object, int] = {}
        found = [Repeat.NO]
        for turn, exchange in enumerate(self.log):
            if exchange.call.target.role == "verify":
                verified_at[exchange.work] = turn
            if step not in (None, exchange.call.target.step) or not self._is_write(exchange):
                continue
            if earlier := maybe_applied.get(identity := _request_identity(exchange)):
                was_verified = verified_at.get(exchange.work, 0) > earlier[0]
                unguarded = Repeat.AFTER_VERIFY if was_verified else Repeat.YES
                found.append(self._safeguard(earlier[1], exchange) or unguarded)
            if _may_be_applied(exchange):
                maybe_applied[identity] = turn, exchange
        return max(found, key=lambda repeat: repeat.risk)

    def _safeguard(self, earlier: Exchange, again: Exchange) -> Repeat | None:
        spec = spec_of(self.loaded.graph.vertices[again.call.target.step], again.call.target.role)
        if again.call.method == "UPLOAD":
            return Repeat.SAME_PATH
        key = spec.idempotency_key.header.lower() if isinstance(spec, HttpStep) and spec.idempotency_key else None
        key = "payment-signature" if again.call.target.role == "payment" else key
        is_same = key is not None and earlier.call.headers.get(key) == again.call.headers.get(key)
        return Repeat.SAME_KEY if is_same or isinstance(spec, TransactionStep) else None


def _request_identity(exchange: Exchange) -> object:
    call = exchange.call
    return exchange.work, call.target, call.method, call.url, values.dump(call.body)


def _may_be_applied(exchange: Exchange) -> bool:
    """A 5xx can follow a write that was applied, whatever the flow declares."""
    call, reply = exchange.call, exchange.reply
    if reply.fault:
        return reply.fault != "refused"
    return (
        reply.status < 300
        or (call.method == "PLUGIN" and not call.uses_connection)
        or (reply.status >= 500 and call.method not in ("UPLOAD", "MOVE", "EMAIL"))
    )


def _sent_call(exchange: Exchange, mask: Mask) -> SentCall:
    call, reply = exchange.call, exchange.reply.fault or exchange.reply.status
    url, headers, body = mask.apply([call.url, call.headers, call.body])
    return SentCall(step=str(call.target), method=call.method, url=url, headers=headers, body=body, reply=reply)

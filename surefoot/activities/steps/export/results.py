"""Turns a request's final reply into a result for each of its records."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from surefoot.activities.steps.export.context import ExportContext
from surefoot.flow import values
from surefoot.flow.body_paths import value_in_body
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.expressions import is_true, noting_nulls
from surefoot.flow.failure_rules import first_match
from surefoot.flow.files import has_file_shape
from surefoot.flow.queueing import RecordStatus, Source
from surefoot.flow.sync_rule import SyncAction, is_refusal, is_remote_id
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.store.exports.manifests import ManifestEntry
from surefoot.store.exports.outcomes import Result

_KEPT_REPLY_CHARACTERS = 20_000
_NOT_THERE = (404, 410)


@dataclass(frozen=True)
class Answer:
    output: dict[str, Json]
    failure: StepError | None = None
    raw: bytes | None = None
    in_doubt: bool = False
    is_repeatable: bool = False
    is_missing: bool = False  # it says that this record is not at the target

    @property
    def status(self) -> int | None:
        return self.output.get("statusCode")


def matching_rule(export: ExportContext, answer: Answer) -> int | None:
    rules = export.step.failure_updates
    if export.step.sql and "body" in answer.output and answer.failure and not answer.failure.recourse:
        return first_match(rules, 400, answer.output["body"])  # a database's refusal, which has only a message
    if not rules or answer.status is None or answer.output.get("verified"):
        return None
    # These say nothing of the record yet. Only a 429 has a status of its own, by which a rule can mean a rate limit.
    if (error := answer.failure) and (error.is_in_progress or (error.is_rate_limit and answer.status != 429)):
        return None
    raw = None if answer.raw is None else answer.raw.decode(errors="replace")
    if answer.status == 401:  # says nothing of the record, unless the author thinks so
        rules = [rule if 401 in rule.status else rule.model_copy(update={"status": [0]}) for rule in rules]
    body = answer.output.get("body")
    if raw is not None and has_file_shape(body):  # a file's hash could hold any text that a rule looks for
        body = raw
    return first_match(rules, answer.status, body, raw)


def has_rule_for_status(export: ExportContext, answer: Answer) -> bool:
    """Whether the matching rule lists this status. The flow's author has then said what the status means."""
    rule = matching_rule(export, answer)
    return rule is not None and answer.status in export.step.failure_updates[rule - 1].status


def error_of(export: ExportContext, answer: Answer) -> Failure:
    assert answer.failure
    error = export.context.failure_of(answer.failure)
    return error.of_write(in_doubt=answer.in_doubt, is_repeatable=answer.is_repeatable)


def results_of(
    export: ExportContext, entries: list[ManifestEntry], prepared: dict[int, Json], token: str, answer: Answer
) -> list[Result]:
    # The status of a batch does not say which of its records it means.
    answer = replace(answer, is_missing=len(entries) == 1 and _says_not_there(answer))
    answers = list(_each_answer(export, entries, answer)) if export.step.results else [answer] * len(entries)
    if export.step.sql and "each" in answer.output:
        answers = list(map(_answer_of_database, answer.output["each"]))
    results = [Result(one, token, RecordStatus.SENT) for one in entries]
    if export.step.remote_id is not None and export.action_of(entries[0]) is SyncAction.CREATE:
        answers = _take_remote_ids(export, results, prepared, answers)
    return [
        _result_for_missing(export, one, own) or _complete_result(export, one, prepared.get(one.entry.n, {}), own)
        for one, own in zip(results, answers, strict=True)
    ]


def _says_not_there(answer: Answer) -> bool:
    """A 404 that may follow an applied write, as after a 303, is about another URL."""
    failure = answer.failure
    if failure is None or failure.maybe_applied:
        return False
    return answer.status in _NOT_THERE or failure.code is Code.SQL_NO_ROW


def _answer_of_database(output: dict[str, Json]) -> Answer:
    """For one record of a batch that was committed without those that the database refused."""
    if "errorCode" not in output:
        return Answer(output)
    failure = StepError(Code(output["errorCode"]), output["message"])
    return Answer({"body": output["body"]}, failure, is_missing=failure.code is Code.SQL_NO_ROW)


def _take_remote_ids(
    export: ExportContext, results: list[Result], prepared: dict[int, Json], answers: list[Answer]
) -> list[Answer]:
    """An accepted create without a usable id is left in doubt, which holds the record until a person gives the id."""
    problems: dict[int, str] = {}
    for result, answer in zip(results, answers, strict=True):
        if answer.failure or matching_rule(export, answer):
            continue
        field = (answer.output.get("verified") and export.step.verified_remote_id) or export.step.remote_id
        names = prepared.get(result.entry.n, {}) | {"record": result.entry.data, "response": answer.output}
        try:
            with noting_nulls((nulls := list[str]()).append):
                found = export.context.evaluate(field, **names)
            if nulls or not is_remote_id(found):
                shown = values.excerpt(values.dump_text(found), 60)
                raise StepError(Code.EXPRESSION_ERROR, nulls[0] if nulls else f"{shown} is not an id")
            result.remote_id = found
        except StepError as error:
            problems[result.entry.n] = error.message
    uses = Counter(values.as_text(one.remote_id) for one in results if one.remote_id is not None)
    for result in (one for one in results if one.remote_id is not None and uses[values.as_text(one.remote_id)] > 1):
        result.remote_id, problems[result.entry.n] = None, "another record of the batch got the same id"

    def in_doubt(answer: Answer, problem: str) -> Answer:
        message = f"The record was created, but `remote_id` failed: {problem}. Resolve it with --delivered --remote-id"
        return replace(answer, failure=StepError(Code.EXPRESSION_ERROR, message), in_doubt=True)

    pairs = ((problems.get(result.entry.n), answer) for result, answer in zip(results, answers, strict=True))
    return [in_doubt(answer, problem) if problem else answer for problem, answer in pairs]


def _result_for_missing(export: ExportContext, result: Result, answer: Answer) -> Result | None:
    """What is not there need not be deleted. With `on_missing: create`, the export's next pass creates it."""
    action = export.action_of(result.entry)
    if answer.is_missing and action is SyncAction.DELETE:
        return replace(result, status_code=answer.status)
    if answer.is_missing and action is SyncAction.UPDATE and export.step.on_missing == "create":
        result.entry.attempts = 0
        return replace(result, status=RecordStatus.UNSENT, status_code=answer.status, is_missing=True)
    return None


def _complete_result(export: ExportContext, result: Result, names: dict[str, Json], answer: Answer) -> Result:
    result.status_code, result.rule = answer.status, matching_rule(export, answer)
    if result.rule:
        update = export.step.failure_updates[result.rule - 1].update
        # A rule that reads a 2xx or 3xx reply knows what became of the record.
        is_settled = not answer.in_doubt or (answer.status or 400) < 400
        result.status = RecordStatus.HANDLED if is_settled else RecordStatus.FAILED
    elif answer.failure:
        update, result.status = {}, RecordStatus.FAILED
    else:
        update = export.step.success_update
    try:
        if update and not result.entry.is_removal:
            more = {"record": result.entry.data, "response": answer.output, "now": format_time(time.time())}
            more |= {} if result.remote_id is None else {"remote_id": result.remote_id}
            export.context.files.refuse_keeping(update := export.context.evaluate(update, **names | more), "a record")
            result.update = update
    except StepError as error:
        message = f"The reply was {answer.status or 'received'}, but the record's update failed: {error.message}"
        failure = replace(error, message=message)
        answer = replace(answer, failure=failure, in_doubt=result.status is not RecordStatus.HANDLED)
        result.status, result.source = RecordStatus.FAILED, Source.MAPPING
    if result.status is RecordStatus.FAILED:
        result.error = error_of(export, answer)
    if result.entry.plan and result.status is not RecordStatus.SENT and not (result.is_unknown or result.source):
        result.is_refused = answer.failure is None or is_refusal(
            error_of(export, replace(answer, in_doubt=False)), answer.failure.recourse, answer.status
        )
    if result.status is not RecordStatus.SENT:
        result.response = export.context.excerpt(answer.output.get("body"), _KEPT_REPLY_CHARACTERS)
    return result


def _each_answer(export: ExportContext, entries: list[ManifestEntry], answer: Answer) -> Iterator[Answer]:
    results = export.step.results
    assert results
    listed = value_in_body(answer.output.get("body"), results.items or "")
    # An API that lists what it has created often answers an update with nothing, and a delete with anything.
    action, is_empty = export.action_of(entries[0]), answer.output.get("body") in (None, "", {})
    needs_no_list = action is SyncAction.DELETE or (action is SyncAction.UPDATE and is_empty)
    if not isinstance(listed, list) and (answer.failure or answer.output.get("verified") or needs_no_list):
        yield from [answer] * len(entries)
        return
    listed = listed if isinstance(listed, list) else []
    by_key: dict[str | None, list[Json]] = {}
    for result in listed if results.trace_key else ():
        with contextlib.suppress(StepError):
            key = values.as_text(export.context.evaluate(results.trace_key, result=result))
            by_key.setdefault(key, []).append(result)
    for position, entry in enumerate(entries):
        own = by_key.get(entry.trace_key, []) if results.trace_key else listed[position : position + 1]
        if len(own) == 1:
            yield _with_own_result(export, action, replace(answer, output=answer.output | {"body": own[0]}, raw=None))
        else:
            failure = StepError(Code.OUTCOME_UNKNOWN, f"The reply has {len(own) or 'no'} results for this record")
            yield Answer({}, failure, in_doubt=True)


def _with_own_result(export: ExportContext, action: SyncAction, answer: Answer) -> Answer:
    if action is SyncAction.CREATE or not export.step.results or export.step.results.missing is None:
        return answer
    try:
        if not is_true(export.context.evaluate(export.step.results.missing, result=answer.output["body"])):
            return answer
    except StepError as error:
        return replace(answer, failure=error, in_doubt=True)
    failure = StepError(Code.RESPONSE_ERROR, "The reply says that the record is not there")
    return replace(answer, failure=failure, in_doubt=False, is_missing=True)

"""Turns a request's final reply into a result for each of its records."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from surefoot.activities.steps.export.context import ExportContext
from surefoot.flow import values
from surefoot.flow.body_paths import value_in_body
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.failure_rules import first_match
from surefoot.flow.files import has_file_shape
from surefoot.flow.queueing import RecordStatus, Source
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.store.exports.manifests import ManifestEntry
from surefoot.store.exports.outcomes import Result

_KEPT_REPLY_CHARACTERS = 20_000


@dataclass(frozen=True)
class Answer:
    output: dict[str, Json]
    failure: StepError | None = None
    raw: bytes | None = None
    in_doubt: bool = False
    is_repeatable: bool = False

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
    answers = _each_answer(export, entries, answer) if export.step.results else [answer] * len(entries)
    return [
        _complete_result(export, Result(one, token, RecordStatus.SENT), prepared.get(one.n, {}), own)
        for one, own in zip(entries, answers, strict=True)
    ]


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
        if update:
            more = {"record": result.entry.data, "response": answer.output, "now": format_time(time.time())}
            export.context.files.refuse_keeping(update := export.context.evaluate(update, **names | more), "a record")
            result.update = update
    except StepError as error:
        message = f"The reply was {answer.status or 'received'}, but the record's update failed: {error.message}"
        failure = replace(error, message=message)
        answer = replace(answer, failure=failure, in_doubt=result.status is not RecordStatus.HANDLED)
        result.status, result.source = RecordStatus.FAILED, Source.MAPPING
    if result.status is RecordStatus.FAILED:
        result.error = error_of(export, answer)
    if result.status is not RecordStatus.SENT:
        result.response = export.context.excerpt(answer.output.get("body"), _KEPT_REPLY_CHARACTERS)
    return result


def _each_answer(export: ExportContext, entries: list[ManifestEntry], answer: Answer) -> Iterator[Answer]:
    results = export.step.results
    assert results
    listed = value_in_body(answer.output.get("body"), results.items or "")
    if not isinstance(listed, list) and (answer.failure or answer.output.get("verified")):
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
            yield replace(answer, output=answer.output | {"body": own[0]}, raw=None)
        else:
            failure = StepError(Code.OUTCOME_UNKNOWN, f"The reply has {len(own) or 'no'} results for this record")
            yield Answer({}, failure, in_doubt=True)

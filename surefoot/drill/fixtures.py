"""The models of a fixtures file, which gives a drilled run its starting data and the replies to its calls."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from surefoot.drill.targets import Target, imports_with_cursor, unknown_target
from surefoot.flow import limits, values
from surefoot.flow.document import Document
from surefoot.flow.errors import suggest
from surefoot.flow.events import EventKind
from surefoot.flow.fields import (
    AnyCase,
    BodyPath,
    Count,
    Identifier,
    Model,
    PlainText,
    is_absolute,
    parsed_by,
    refusal,
    require,
)
from surefoot.flow.loading import LoadedFlow, validate_document
from surefoot.flow.steps import ExportStep, ImportStep
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.waiting import ApprovalStep, WaitingStep
from surefoot.flow.values import Json, KeyPath
from surefoot.formats import FormatError
from surefoot.store.flows import is_value_key
from surefoot.store.importing import key_of

M = TypeVar("M", bound=Model)
Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Fault: TypeAlias = Literal["timeout", "drop", "refused", "fixture"]


def file_beside(flow_file: str | os.PathLike[str], kind: str) -> Path:
    """Returns the default path of a flow's fixtures or scenarios file."""
    files = [Path(flow_file).with_suffix(f".{kind}{suffix}") for suffix in (".yaml", ".yml", ".json")]
    return next((file for file in files if file.exists()), files[0])


def _existing_file(name: str, info: ValidationInfo) -> str:
    if not os.path.isfile(file := Path(info.context or "", name).absolute()):  # noqa: PTH113
        raise ValueError(f"there is no file {name} beside this one")
    return str(file)


File: TypeAlias = Annotated[PlainText, AfterValidator(_existing_file)]


class Reply(Model):
    status: Count = Field(200, ge=200, le=599)
    headers: dict[str, PlainText] = Field(default_factory=dict)
    body: Any = None
    file: File | None = None
    fault: AnyCase[Fault] | None = None

    @model_validator(mode="after")
    def _require_one_answer(self) -> Self:
        if self.fault and len(self.model_fields_set) > 1:
            raise refusal("a fault is no reply, so it takes no other key", "fault")
        if self.file and self.body is not None:
            raise refusal("a reply takes either `body` or `file`", "file")
        return self


def _expand_shorthand(reply: Any) -> Any:
    if isinstance(reply, str):
        return {"status": int(reply)} if reply.isdecimal() else {"fault": reply}
    return {"status": reply} if isinstance(reply, int) else reply


def _expand_replies(replies: Any) -> Any:
    return list(map(_expand_shorthand, replies if isinstance(replies, list) else [replies]))


Replies: TypeAlias = Annotated[list[Reply], BeforeValidator(_expand_replies), Field(min_length=1)]


def _url_pattern(url: str) -> str:
    if not (url.startswith(("/", "*", "?")) or is_absolute(url)):
        raise ValueError("must be the end of a path, such as /orders/*, or a whole address")
    return url


class Fixture(Model):
    step: PlainText
    method: Annotated[PlainText, AfterValidator(str.upper)] | None = None
    url: Annotated[PlainText, AfterValidator(_url_pattern)] | None = None
    sent: dict[BodyPath, Any] = Field(default_factory=dict)
    reply: Replies = Field(default_factory=lambda: [Reply()])

    @model_validator(mode="after")
    def _refuse_fixture_fault(self) -> Self:
        if any(reply.fault == "fixture" for reply in self.reply):
            raise refusal("`fixture` is for a scenario's `replies`", "reply")
        return self


class Collection(Model):
    key: PlainText = "id"
    records: list[dict[str, Any]] = Field(default_factory=list)
    file: File | None = None

    @model_validator(mode="after")
    def _require_keys(self) -> Self:
        """Checks inline records. Those in a `file` are checked when they are loaded."""
        seen = set()
        for number, record in enumerate(self.records, 1):
            try:
                key = key_of(f"record {number}", record, self.key)
            except FormatError as error:
                raise ValueError(str(error)) from None
            if key in seen:
                raise ValueError(f"record {number}: the key {key} is repeated")
            seen.add(key)
        return self


def _as_collection(given: Any) -> Any:
    return {"records": given} if isinstance(given, list) else given


ValueKey: TypeAlias = Annotated[
    str, require(is_value_key, f"a key must be 1 to {limits.VALUE_KEY_CHARACTERS} printable characters")
]


def _lower_case(headers: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


class Trigger(Model):
    """The `trigger` value that the flow reads. As in a real delivery, headers and query values are text."""

    body: Any = None
    headers: Annotated[dict[str, PlainText], AfterValidator(_lower_case)] = Field(default_factory=dict)
    query: dict[str, PlainText | list[PlainText]] = Field(default_factory=dict)
    fired_at: PlainText = Field("", alias="firedAt")
    event: EventKind | None = None
    flow: PlainText | None = None
    run_id: PlainText | None = Field(None, alias="runId")
    url: PlainText | None = None
    error: dict[str, Any] | None = None
    count: int = 1
    step: PlainText | None = None
    connection: PlainText | None = None
    warnings: list[Any] = Field(default_factory=list)
    files: dict[str, File] = Field(default_factory=dict)
    """Fields of `body` that are files, as in a `multipart/form-data` delivery."""

    @model_validator(mode="after")
    def _require_fields_for_files(self) -> Self:
        if self.files and not isinstance(self.body, dict | None):
            raise refusal("`files` adds fields to `body`, which must then be a mapping", "files")
        return self

    @property
    def stated(self) -> dict[str, Json]:
        fields = type(self).model_fields
        return {fields[name].alias or name: getattr(self, name) for name in self.model_fields_set - {"files"}}


class Answer(Model):
    """What an approval or a callback gets."""

    outcome: AnyCase[Literal["approved", "rejected", "timeout"]] | None = None
    by: PlainText = "drill"
    comment: PlainText = ""
    body: Any = None
    headers: Annotated[dict[str, PlainText], AfterValidator(_lower_case)] = Field(default_factory=dict)
    query: dict[str, PlainText | list[PlainText]] = Field(default_factory=dict)

    def foreign_keys(self, step: WaitingStep) -> set[str]:
        """Those that it states and that only the other type of step can use."""
        if isinstance(step, ApprovalStep):
            return self.model_fields_set & {"body", "headers", "query"}
        return self.model_fields_set & {"by", "comment", *["outcome"] * (self.outcome != "timeout")}


def _expand_answers(answers: Any) -> Any:
    return [
        {"outcome": one} if isinstance(one, str) else one
        for one in (answers if isinstance(answers, list) else [answers])
    ]


Answers: TypeAlias = Annotated[list[Answer], BeforeValidator(_expand_answers), Field(min_length=1)]


class Setup(Model):
    """The keys that a fixtures file sets and a scenario may override."""

    input: dict[str, Any] = Field(default_factory=dict)
    trigger: Trigger = Trigger()
    values: dict[ValueKey, Any] = Field(default_factory=dict)
    cursors: dict[str, Any] = Field(default_factory=dict)
    """Each import's stored cursor. For one with `per`, a mapping from its values to theirs."""
    collections: dict[Identifier, Annotated[Collection, BeforeValidator(_as_collection)]] = Field(default_factory=dict)
    calls: list[Fixture] = Field(default_factory=list)
    answers: dict[str, Answers] = Field(default_factory=dict)

    def problems(self, loaded: LoadedFlow, targets: dict[str, Target]) -> Iterator[tuple[KeyPath, str]]:
        """Yields a problem for each name that the flow does not have."""
        for number, call in enumerate(self.calls):
            if call.step not in targets:
                yield ("calls", number, "step"), unknown_target(call.step, targets)
        waiting = {one.id: one.step for one in loaded.graph.vertices.values() if isinstance(one.step, WaitingStep)}
        for name, answers in self.answers.items():
            if name not in waiting:
                yield ("answers", name), f"no approval or callback has this id. {suggest(name, waiting)}"
            elif key := min((key for one in answers for key in one.foreign_keys(waiting[name])), default=None):
                yield ("answers", name), f"this `{key}` does not fit a step of the type {waiting[name].type}"
        with_cursor = imports_with_cursor(loaded)
        for name in self.cursors:
            if name not in with_cursor:
                yield ("cursors", name), f"no import with a `cursor` has this id. {suggest(name, with_cursor)}"
        steps = (vertex.step for vertex in loaded.graph.vertices.values())
        used = [step.collection for step in steps if isinstance(step, ExportStep | ImportStep) and step.collection]
        for name in self.collections:
            if name not in used:
                yield ("collections", name), f"no step uses this collection. {suggest(name, used)}"


class Fixtures(Setup):
    secrets: dict[str, PlainText] = Field(default_factory=dict)
    flows: dict[str, File] = Field(default_factory=dict)
    """The file that stands in for each deployed flow that a `flow` step names."""
    connections: dict[Identifier, Annotated[Any, parsed_by(Connection.model_validate)]] = Field(default_factory=dict)

    def problems(self, loaded: LoadedFlow, targets: dict[str, Target]) -> Iterator[tuple[KeyPath, str]]:
        yield from super().problems(loaded, targets)
        for name in self.secrets:
            if name not in (read := loaded.graph.secret_names):
                yield ("secrets", name), f"no step reads this secret. {suggest(name, sorted(read))}"


def validate(model: type[M], document: Document) -> M:
    return validate_document(model, document, Path(document.file or "").parent)


def placeholder(secret: str) -> str:
    """Returns the text that marks a secret in a recorded reply, such as the address in a next-page link."""
    return f"{{{{ secrets.{secret} }}}}"


def parse_or_none(content: bytes | None) -> Json:
    try:
        return values.parse((content or b"").decode())
    except ValueError:
        return None

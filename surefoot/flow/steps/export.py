"""The `export` step."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from surefoot.flow import limits
from surefoot.flow.errors import suggest
from surefoot.flow.expressions import compile_template
from surefoot.flow.failure_rules import FailureRule
from surefoot.flow.fields import (
    AnyCase,
    BodyPath,
    Condition,
    Count,
    Fields,
    Identifier,
    Items,
    Model,
    PlainText,
    Text,
    expressions_in,
    parsed_by,
    refusal,
)
from surefoot.flow.search import parse_search
from surefoot.flow.steps.base import EffectStep, Expressions, QueueingStep, Step
from surefoot.flow.steps.files import ExportUpload
from surefoot.flow.steps.http import HttpStep, Verify
from surefoot.flow.steps.methods import Method
from surefoot.flow.steps.sql import DeleteSql, ExportSql, UpdateSql
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json, KeyPath

_NOT_COMPARED = ("headers", "verify", "idempotency_key", "path")  # an upload's `path` is new in each run
_PLAIN_KEYS = ("query", "form_style", "columns")  # they shape what is sent, even where they hold no expression


class _Call(HttpStep):
    @model_validator(mode="after")
    def _refuse_keys_of_a_step(self) -> Self:
        return self.refuse_step_keys("request", "paginate")


class CreateVerify(Verify):
    """A read that checks whether a write arrived. If it finds nothing, the write is taken as not applied."""

    remote_id: Text | None = None
    """Takes the place of the step's `remote_id`, where this reply has the id elsewhere."""


class ExportRequest(_Call):
    method: Method = "POST"
    """The HTTP method, or an expression that gives it."""
    verify: CreateVerify | None = None
    """A read that finds out whether the write arrived, when its outcome is unknown."""


class UpdateRequest(_Call):
    role: ClassVar[str] = "update"

    method: Method = "PUT"
    """The HTTP method, or an expression that gives it."""


class DeleteRequest(_Call):
    role: ClassVar[str] = "delete"

    method: Method = "DELETE"
    """The HTTP method, or an expression that gives it."""


class Lookup(_Call):
    role: ClassVar[str] = "lookup"

    @model_validator(mode="after")
    def _require_read(self) -> Self:
        if self.is_write:
            raise ValueError("a lookup must be a read. If this request changes nothing, add `effect: read`")
        return self


class Results(Model):
    items: BodyPath | None = None
    """Where the reply's list of per-record results is. The default is the body itself."""
    trace_key: Text | None = None
    """An expression over `result`. Without it, results are paired by position."""
    missing: Condition | None = None
    """True of a `result` that says that the record to update or delete is not there."""


class ExportStep(QueueingStep):
    """Sends each record once, and reports what happened to every one."""

    type: Literal["export"] = "export"
    collection: Identifier | None = None
    """The collection whose records are sent."""
    search: Annotated[Text, parsed_by(parse_search, unless_expression=True)] = ""
    """Sends only the collection's records that match, such as `status:=new`."""
    items: Items | None = None
    """The records to send, in place of a `collection`."""
    lookup: Lookup | None = None
    """A read that is made for each record. Expressions see its reply as `lookup`."""
    hook: PlainText | None = None
    """A plugin function that takes `record`, and returns the record to send."""
    request: ExportRequest | None = None
    """The request for each `record`, or for each batch."""
    upload: ExportUpload | None = None
    """Uploads one file with all the `records`, instead of making requests."""
    sql: ExportSql | None = None
    """Runs a statement for each record or batch, instead of making requests."""
    batch: Count | None = Field(None, ge=1, le=limits.BATCH_RECORDS)
    """The most records in one request. Expressions see them as `records`."""
    results: Results | None = None
    """Where the reply to a batch says what happened to each record."""
    only_changed: bool = False
    """Sends a record only if what it would send differs from what was last accepted for its trace key."""
    remote_id: Text | None = None
    """The id that the target has given a record, read from `response`. A record that has one is never created again."""
    update: UpdateRequest | UpdateSql | None = None
    """The request for a record that has a remote id, which it can read as `remote_id`."""
    on_missing: AnyCase[Literal["queue", "create"]] = "queue"
    """What happens when `update` is answered with 404 or 410."""
    delete: DeleteRequest | DeleteSql | None = None
    """The request for a record that has left the collection. It can read `remote_id` and `trace_key`."""
    success_update: Fields = Field(default_factory=dict)
    """The fields to set on a record that was accepted. They can read `response`."""
    failure_updates: list[FailureRule] = Field(default_factory=list)
    """Rules that are tried in order on a record's final reply. The first match wins.

    Each has an `update`, and any of `status`, `contains`, `regex`, `path` and `position`.
    """
    max_failed: Count | None = Field(None, ge=0)
    """If more records than this fail, the step fails and leaves the rest unsent."""

    @model_validator(mode="before")
    @classmethod
    def _batch_all_for_an_upload(cls, data: Any) -> Any:
        return {"batch": limits.BATCH_RECORDS} | data if isinstance(data, dict) and data.get("upload") else data

    @field_validator("update", "delete", mode="wrap")
    @classmethod
    def _follow_the_sender(cls, value: Any, _: Any, info: ValidationInfo) -> Step | None:
        """With `sql`, these are statements too. A key that failed validation is absent from `info.data`."""
        request, sql = (UpdateRequest, UpdateSql) if info.field_name == "update" else (DeleteRequest, DeleteSql)
        model = request if info.data.get("sql", True) is None else sql
        return None if value is None else model.model_validate(value, context=info.context)

    @field_validator("hook")
    @classmethod
    def _require_plugin(cls, name: str, info: ValidationInfo) -> str:
        hooks = [key for key, model in (info.context or {}).items() if model.can_be_hook]
        if info.context and name.lower() not in hooks:
            raise ValueError(f"no plugin function `{name}` takes `record`. {suggest(name, hooks)}")
        return name.lower()

    @model_validator(mode="after")
    def _require_fitting_keys(self) -> Self:
        if (self.collection is None) == (self.items is None):
            raise ValueError("an export takes either `collection` or `items`")
        if sum(sender is not None for sender in (self.request, self.upload, self.sql)) != 1:
            raise ValueError("an export takes either `request` or `upload` or `sql`")
        for number, rule in enumerate(self.failure_updates if self.sql else ()):
            if key := min(rule.model_fields_set & {"status", "path"}, default=None):
                message = "a database answers with a message. Match it with `contains` or `regex`"
                raise refusal(message, "failure_updates", number, key)
        has_updates = any(rule.update for rule in self.failure_updates)
        uses = {"search": self.search, "success_update": self.success_update, "failure_updates": has_updates}
        for key, is_used in uses.items():
            if is_used and self.collection is None:
                raise refusal("this needs a `collection`", key)
        if self.upload and not self.batch:
            raise refusal("a file holds at least one record", "batch")
        if self.results and not self.request:
            raise refusal("`results` goes with `request`", "results")
        if self.results and not self.batch:
            raise refusal("`results` goes with `batch`", "results")
        return self

    @model_validator(mode="after")
    def _require_what_remote_ids_need(self) -> Self:
        uses = {"update": self.update, "delete": self.delete, "request": self.verified_remote_id}
        if self.remote_id is None and (key := next((key for key, is_used in uses.items() if is_used), None)):
            raise refusal("this needs the step's `remote_id`, which says where a create's reply has the new id", key)
        if self.on_missing == "create" and not self.update:
            raise refusal("`on_missing` goes with `update`", "on_missing")
        if self.delete and not self.collection:
            raise refusal("this needs a `collection`: a record that `items` lacks may still exist", "delete")
        if self.delete and not self.traces_by_record:
            raise refusal("this needs a `trace_key` that reads only `record`", "delete")
        if self.remote_id is None:
            return self
        if self.upload:
            raise refusal("a file gets no id for its records", "remote_id")
        if not (names := _names_read(self.remote_id)):
            raise refusal('this must be an expression, such as "{{ response.body.id }}"', "remote_id")
        has_own_replies = self.results or (self.sql and self.sql.reads_one_record)
        if (self.batch or 1) > 1 and not has_own_replies and "record" not in names:
            if self.sql:
                raise refusal("in a `batch` this needs `params` that read `record`, not `records`", "remote_id")
            raise refusal("in a `batch` this needs `results`, so that each record gets its own id", "remote_id")
        return self

    @property
    def remembers(self) -> bool:
        """Whether it keeps, for each trace key, what it has sent."""
        return self.only_changed or self.remote_id is not None

    @property
    def lists_changes(self) -> bool:
        return self.only_changed and self.collection is not None

    @property
    def traces_by_record(self) -> bool:
        """Whether a record has one trace key, whatever the run or the loop's item."""
        return _names_read(self.trace_key) <= {"record"}

    @property
    def verified_remote_id(self) -> str | None:
        return self.request.verify.remote_id if self.request and self.request.verify else None

    @property
    def senders(self) -> dict[SyncAction, EffectStep]:
        senders = {SyncAction.CREATE: self.sender, SyncAction.UPDATE: self.update, SyncAction.DELETE: self.delete}
        return {action: sender for action, sender in senders.items() if sender}

    @property
    def is_write(self) -> bool:
        return True

    @property
    def sender(self) -> EffectStep:
        sender = self.request or self.upload or self.sql
        assert sender
        return sender

    def calls(self) -> Mapping[KeyPath, Step]:
        calls: dict[str, Step | None] = {"request": self.request, "upload": self.upload, "sql": self.sql}
        calls |= {"lookup": self.lookup, "update": self.update, "delete": self.delete}
        return {(key,): call for key, call in calls.items() if call}

    def expressions(self) -> Iterable[Expressions]:
        one = ("record", "lookup") if self.lookup else ("record",)
        names = {"update": (*one, "remote_id"), "delete": ("remote_id", "trace_key")}
        answered = (*one, "response", *(["remote_id"] if self.remote_id else []))
        yield Expressions(("items",), self.items)
        yield Expressions(("search",), self.search)
        yield Expressions(("trace_key",), self.trace_key, adds=("record",))
        for path, call in self.calls().items():
            own = names.get(str(path[0]), one)
            sent = tuple(f"{name}s" for name in own) if self.batch else own
            for part in call.expressions():
                adds = ("record",) if call is self.lookup else sent
                adds += own if self.batch and isinstance(call, ExportSql) else ()
                yield replace(part, path=(*path, *part.path), adds=(*part.adds, *adds))
        if self.results:
            yield Expressions(("results", "trace_key"), self.results.trace_key, adds=("result",))
            yield Expressions(("results", "missing"), self.results.missing, adds=("result",))
        yield Expressions(("remote_id",), self.remote_id, adds=(*one, "response"))
        yield Expressions(("request", "verify", "remote_id"), self.verified_remote_id, adds=(*one, "response"))
        yield Expressions(("success_update",), self.success_update, adds=answered)
        for number, rule in enumerate(self.failure_updates):
            yield Expressions(("failure_updates", number, "update"), rule.update, adds=(*one, "response"))


def compared_fields(sender: EffectStep) -> dict[str, Json]:
    """The parts of a request that `only_changed` compares, as they are written. Stored digests depend on this."""
    fields = {key: getattr(sender, key, None) for key in _PLAIN_KEYS}
    fields |= {str(part.path[0]): part.value for part in sender.expressions() if part.is_sent}
    return {key: value for key, value in fields.items() if key not in _NOT_COMPARED and value not in (None, {})}


def _names_read(field: str | None) -> set[str]:
    templates = (compile_template(text) for _, text in expressions_in(field))
    return {str(read.path[0]) for one in templates for read in one.reads if read.path[0] not in one.own_names}

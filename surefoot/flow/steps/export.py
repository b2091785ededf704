"""The `export` step."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from surefoot.flow import limits
from surefoot.flow.errors import suggest
from surefoot.flow.failure_rules import FailureRule
from surefoot.flow.fields import BodyPath, Count, Fields, Identifier, Items, Model, PlainText, Text, parsed_by, refusal
from surefoot.flow.search import parse_search
from surefoot.flow.steps.base import EffectStep, Expressions, QueueingStep, Step
from surefoot.flow.steps.files import ExportUpload
from surefoot.flow.steps.http import HttpStep
from surefoot.flow.steps.methods import Method
from surefoot.flow.steps.sql import ExportSql
from surefoot.flow.values import KeyPath


class _Call(HttpStep):
    @model_validator(mode="after")
    def _refuse_keys_of_a_step(self) -> Self:
        return self.refuse_step_keys("request", "paginate")


class ExportRequest(_Call):
    method: Method = "POST"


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


class ExportStep(QueueingStep):
    """Sends each record once, and reports what happened to every one."""

    type: Literal["export"] = "export"
    collection: Identifier | None = None
    search: Annotated[Text, parsed_by(parse_search, unless_expression=True)] = ""
    items: Items | None = None
    lookup: Lookup | None = None
    """A read that is made for each record. Expressions see its reply as `lookup`."""
    hook: PlainText | None = None
    """A plugin function that takes `record`, and returns the record to send."""
    request: ExportRequest | None = None
    upload: ExportUpload | None = None
    """Uploads one file with all the `records`, instead of making requests."""
    sql: ExportSql | None = None
    """Runs a statement for each record or batch, instead of making requests."""
    batch: Count | None = Field(None, ge=1, le=limits.BATCH_RECORDS)
    """The most records in one request. Expressions see them as `records`."""
    results: Results | None = None
    success_update: Fields = Field(default_factory=dict)
    failure_updates: list[FailureRule] = Field(default_factory=list)
    """Rules that are tried in order on a record's final reply. The first match wins."""
    max_failed: Count | None = Field(None, ge=0)
    """If more records than this fail, the step fails and leaves the rest unsent."""

    @model_validator(mode="before")
    @classmethod
    def _batch_all_for_an_upload(cls, data: Any) -> Any:
        return {"batch": limits.BATCH_RECORDS} | data if isinstance(data, dict) and data.get("upload") else data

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

    @property
    def is_write(self) -> bool:
        return True

    @property
    def sender(self) -> EffectStep:
        sender = self.request or self.upload or self.sql
        assert sender
        return sender

    def calls(self) -> Mapping[KeyPath, Step]:
        calls = {"request": self.request, "upload": self.upload, "sql": self.sql, "lookup": self.lookup}
        return {(key,): call for key, call in calls.items() if call}

    def expressions(self) -> Iterable[Expressions]:
        one = ("record", "lookup") if self.lookup else ("record",)
        sent = tuple(f"{name}s" for name in one) if self.batch else one
        yield Expressions(("items",), self.items)
        yield Expressions(("search",), self.search)
        yield Expressions(("trace_key",), self.trace_key, adds=("record",))
        for path, call in self.calls().items():
            for part in call.expressions():
                adds = ("record",) if call is self.lookup else sent
                adds += one if self.batch and isinstance(call, ExportSql) else ()
                yield replace(part, path=(*path, *part.path), adds=(*part.adds, *adds))
        if self.results:
            yield Expressions(("results", "trace_key"), self.results.trace_key, adds=("result",))
        yield Expressions(("success_update",), self.success_update, adds=(*one, "response"))
        for number, rule in enumerate(self.failure_updates):
            yield Expressions(("failure_updates", number, "update"), rule.update, adds=(*one, "response"))

"""The `http` step."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from surefoot.flow.fields import (
    AnyCase,
    Condition,
    Duration,
    Identifier,
    Model,
    Pairs,
    PlainText,
    PositiveDuration,
    Structure,
    Text,
    Url,
    is_text_encoding,
    refusal,
    require,
)
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import EffectStep, Expressions
from surefoot.flow.steps.methods import METHODS, READ_METHODS, Method
from surefoot.flow.steps.paginate import Paginate
from surefoot.flow.values import KeyPath

Encoding: TypeAlias = Annotated[PlainText, require(is_text_encoding, "`{}` is not an encoding, such as windows-1252")]
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Request(Model):
    role: ClassVar[str] = "request"
    computed_methods: ClassVar[tuple[str, ...]] = METHODS  # what an expression in `method` may give

    url: Url = ""
    """The address. A relative one is added to the connection's `base_url`."""
    method: Method = "GET"
    """If it is an expression, the request counts as a write."""
    query: Pairs = Field(default_factory=dict)
    """Added to the query in `url`. A list repeats the name, and null leaves it out."""
    headers: Pairs = Field(default_factory=dict)
    """The request's headers, by name."""
    json_body: Structure = Field(None, alias="json")
    """The body, which is sent as JSON."""
    form: Pairs | None = None
    """The fields of a body that is sent as a URL-encoded form."""
    form_style: AnyCase[Literal["json", "brackets"]] = "json"
    """How `form` sends a nested value: as JSON text, or as `items[0][price]=p`."""
    body: Text | None = None
    """Text, or one expression that gives a file."""
    multipart: Pairs | None = None
    """Fields of `multipart/form-data`, each text or a file. A list repeats the name, and null leaves it out."""
    parse: AnyCase[Literal["json", "text", "file"]] | None = None
    """How to read the reply. The default follows from its `Content-Type`."""
    encoding: Encoding | None = None
    """The reply's encoding, where its `charset` is missing or wrong."""
    timeout: PositiveDuration = 30.0
    """The time limit for the whole request, redirects included."""

    @property
    def has_json(self) -> bool:
        return "json_body" in self.model_fields_set

    @model_validator(mode="after")
    def _require_one_body(self) -> Self:
        if self.has_json + sum(one is not None for one in (self.form, self.body, self.multipart)) > 1:
            raise ValueError("a request takes only one of `json`, `form`, `multipart` and `body`")
        return self

    @model_validator(mode="after")
    def _require_text_for_encoding(self) -> Self:
        if self.encoding and self.parse == "file":
            raise refusal("`encoding` is for text, and `parse: file` keeps the bytes as they are", "encoding")
        return self

    @model_validator(mode="after")
    def _require_form_for_style(self) -> Self:
        if "form_style" in self.model_fields_set and self.form is None:
            raise refusal("`form_style` goes with `form`", "form_style")
        return self

    def request_expressions(self, *path: str) -> Iterable[Expressions]:
        parts = {"url": self.url, "method": self.method, "query": self.query, "headers": self.headers}
        parts |= {"json": self.json_body, "form": self.form, "body": self.body, "multipart": self.multipart}
        return [Expressions((*path, key), value, is_sent=True) for key, value in parts.items()]


class Verify(Request):
    """A read that checks whether a write arrived. If it finds nothing, the write is taken as not applied."""

    role: ClassVar[str] = "verify"
    computed_methods = (*READ_METHODS, "POST")  # it is repeated freely, so data must not make it a write

    found: Condition
    """A condition over `response`, which is tested on a 2xx or 404 reply."""
    after: Duration = 2.0
    """How long to wait before checking."""


class IdempotencyKey(Model):
    header: Annotated[str, require(HEADER_NAME.fullmatch, "`{}` is not a valid header name")] = "Idempotency-Key"
    """The header that carries the key."""
    value: Text | None = None
    """The default is unique to the run, the step and the item."""
    window: PositiveDuration = 24 * 3600.0
    """How long the API remembers a key."""


def _key_shorthand(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


class HttpStep(Request, EffectStep):
    """Makes an HTTP request."""

    type: Literal["http"] = "http"
    connection: Identifier | None = None
    """The name of a connection, which has the address, the login and the limits."""
    fail_when: Condition | None = None
    """A 2xx reply is an error when this is true of `response`."""
    paginate: Paginate | None = None
    """Reads every page of a list."""
    idempotency_key: Annotated[
        IdempotencyKey | None, BeforeValidator(_key_shorthand, json_schema_input_type=IdempotencyKey | bool)
    ] = None
    """Sends a key by which the API recognises a repeat, so that a write can be tried again."""
    verify: Verify | None = None
    """A read that finds out whether the write arrived, when its outcome is unknown."""

    @model_validator(mode="after")
    def _require_fitting_effect(self) -> Self:
        if not self.url and self.connection is None:
            raise ValueError("the key `url` is required")
        if self.paginate and self.actual_effect is not Effect.READ:
            raise refusal(
                "only a read can be paginated. If this request changes nothing, add `effect: read`", "paginate"
            )
        if self.paginate and self.paginate.sent_in == "json" and not self.has_json:
            raise refusal("`in: json` needs a `json` body, which may be `json: {}`", "paginate", "in")
        if self.paginate and self.parse in ("text", "file"):
            raise refusal("pages must be JSON", "parse")
        if self.retry.until is not None and self.actual_effect is Effect.WRITE:
            raise refusal("a write cannot be polled. If it changes nothing, add `effect: read`", "retry", "until")
        if self.verify and self.actual_effect is Effect.READ:
            raise refusal("`verify` settles a write, and this step is a read", "verify")
        return self

    def default_effect(self) -> Effect:
        if self.idempotency_key:
            return Effect.IDEMPOTENT
        return Effect.READ if self.method in READ_METHODS else Effect.WRITE

    @property
    def can_verify(self) -> bool:
        return self.verify is not None

    @property
    def has_pages(self) -> bool:
        return self.paginate is not None

    def urls(self) -> dict[KeyPath, str]:
        return {("url",): self.url} | ({("verify", "url"): self.verify.url} if self.verify else {})

    def expressions(self) -> Iterable[Expressions]:
        yield from self.request_expressions()
        yield Expressions(("fail_when",), self.fail_when, adds=("response",))
        yield Expressions(("retry", "until"), self.retry.until, adds=("response",))
        for key, field in self.paginate.reply_fields().items() if self.paginate else ():
            yield Expressions(("paginate", key), field, adds=("response",))
        if self.idempotency_key:
            yield Expressions(("idempotency_key", "value"), self.idempotency_key.value, is_sent=True)
        if self.verify:
            yield from self.verify.request_expressions("verify")
            yield Expressions(("verify", "found"), self.verify.found, adds=("response",))

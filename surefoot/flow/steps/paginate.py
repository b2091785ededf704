"""The `paginate` key of an `http` step."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from surefoot.flow import limits
from surefoot.flow.errors import suggest
from surefoot.flow.expressions import compile_template, has_expression
from surefoot.flow.fields import AnyCase, BodyPath, Count, Model, PlainText, Text, is_body_path, refusal, require

ONLY_LIST = "*"
_RESPONSE_FIELDS = ("body", "headers", "statusCode", "retries")
_PASSING_STATUSES = (401, 408, 502, 503, 504)


def _path_or_expression(text: str) -> str:
    if not (has_expression(text) or is_body_path(text)):
        raise ValueError(
            "must be a path in the reply's body, such as data.orders or links[0].next, or an expression over `response`"
        )
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_InReply: TypeAlias = Annotated[Text, AfterValidator(_path_or_expression)]
_EndStatus: TypeAlias = Annotated[
    Count,
    require(lambda status: status == 204 or 300 <= status < 600, "must be 204, or a status from 300 to 599"),
    require(lambda status: status != 429, "a 429 is a rate limit, and never the end of a list"),
]


class Paginate(Model):
    items: BodyPath | None = None
    """Where a page's list is, or `*` for the only list of records in it. The default is the body itself."""
    missing_items: AnyCase[Literal["error", "empty"]] = "error"
    """What a page without its list is. `empty` is for an API that leaves an empty list out."""
    max_pages: Count = Field(10_000, ge=1, le=limits.PAGES)
    """The most pages that are read."""
    ignore_errors: bool = False
    """Keeps the pages already read when a later page fails with a 5xx."""
    next_token: _InReply | None = None
    """Where the next page's link or token is: a path in the body, or an expression over `response`."""
    param: PlainText | None = None
    """The parameter in which the token is sent."""
    link_header: bool = False
    """Follows the `next` link in each reply's `Link` header."""
    page_param: PlainText | None = None
    """The parameter that holds the page number."""
    offset_param: PlainText | None = None
    """The parameter that holds the number of items to skip."""
    start: Count | None = Field(None, ge=0, lt=10**18)
    """The first page number or offset. The default is the request's own value, else page 1 or offset 0."""
    sent_in: AnyCase[Literal["query", "json"]] = Field("query", alias="in")
    """With `json`, the parameter is a place in the JSON body, such as variables.after."""
    total: _InReply | None = None
    """Where the API says how many items there are. A list with fewer is partial."""
    end_on: Annotated[
        list[_EndStatus],
        BeforeValidator(_listed),
        WithJsonSchema({"type": ["array", "integer"], "items": {"type": "integer"}}),
    ] = Field(default_factory=list)
    """The statuses that mean "past the last page"."""

    @property
    def is_numbered(self) -> bool:
        return bool(self.page_param or self.offset_param)

    @property
    def parameter(self) -> str | None:
        """The name or the place that tells the API which page is wanted."""
        return self.param or self.page_param or self.offset_param

    @model_validator(mode="after")
    def _require_one_way(self) -> Self:
        if sum(map(bool, (self.next_token, self.link_header, self.page_param, self.offset_param))) != 1:
            raise ValueError(
                "`paginate` takes exactly one of `next_token`, `link_header: true`, `page_param` and `offset_param`"
            )
        if self.param and not self.next_token:
            raise refusal("`param` goes with `next_token`", "param")
        if self.start is not None and not self.is_numbered:
            raise refusal("`start` goes with `page_param` or `offset_param`. Put a first token in the request", "start")
        if self.sent_in == "json" and not is_body_path(self.parameter or ""):
            message = "`in: json` needs a place such as variables.after in `param`, `page_param` or `offset_param`"
            raise refusal(message, "in")
        return self

    def reply_fields(self) -> dict[str, str]:
        """The keys that are a path in the reply or an expression over it."""
        return {key: text for key, text in (("next_token", self.next_token), ("total", self.total)) if text}

    def risks(self) -> Iterator[tuple[str, str]]:
        for key, text in self.reply_fields().items():
            yield from ((key, risk) for risk in _reading_risks(text))
        for status in self.end_on:
            if status in _PASSING_STATUSES:
                yield "end_on", f"a {status} can come in the middle of a list, which would then end as if complete"


def _reading_risks(text: str) -> Iterator[str]:
    if not has_expression(text):
        if text.startswith(("response.body", "response.headers")):
            yield f'this is a path inside the body. For an expression, write "{{{{ {text} }}}}"'
        return
    paths = [read.path for read in compile_template(text).reads if read.path[0] == "response"]
    if not paths:
        yield "it does not read `response`, so it is the same for every page"
    for path in paths:
        if len(path) > 1 and path[1] not in (*_RESPONSE_FIELDS, None):
            yield f"a response has no `{path[1]}`. {suggest(str(path[1]), _RESPONSE_FIELDS)}"

"""Builds a request from a step's keys and its connection."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote_plus, urlencode

import httpx

from surefoot.activities.net.authenticator import Authenticator, authenticator_for
from surefoot.activities.net.caller import Caller
from surefoot.activities.net.http.brackets import bracket_pairs
from surefoot.activities.net.http.decoding import BY_HEADERS, Reading
from surefoot.activities.net.http.escaping import FORM, field_body, url_text
from surefoot.activities.net.http.file_bodies import FileBody, multipart_body
from surefoot.activities.net.http.routing import route_for
from surefoot.activities.net.route import DIRECT, Route
from surefoot.activities.net.transport import Origin, RawRequest, origin_of
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import has_expression
from surefoot.flow.fields import is_absolute
from surefoot.flow.masking import MASK
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.http import HEADER_NAME, Request
from surefoot.flow.steps.methods import READ_METHODS, read_method
from surefoot.flow.values import Json

DEFAULT_HEADERS = {"user-agent": "surefoot", "accept": "application/json, */*;q=0.8", "accept-encoding": "gzip"}
# Any other header may be a credential, so it does not follow a redirect to another origin.
_HARMLESS_HEADERS = ("accept", "accept-encoding", "accept-language", "content-type", "range", "user-agent")
_SHOWN_HEADERS = (*_HARMLESS_HEADERS, "idempotency-key")
_DESCRIBED_BYTES = 65_536  # far more than is kept once it is masked, so that no secret is cut in half


class Header(NamedTuple):
    value: str
    only_for: Origin | None = None


@dataclass(frozen=True)
class Outgoing:
    """A request with its expressions evaluated."""

    method: str
    url: httpx.URL
    headers: dict[str, Header]
    content: bytes | None
    base_origin: Origin  # the connection's origin, or without one that of the step's URL
    authenticator: Authenticator | None = None
    role: str = "request"
    route: Route = DIRECT
    stream: FileBody | None = None  # if set it is what is sent, and `content` only describes it
    reading: Reading = BY_HEADERS

    @property
    def active_authenticator(self) -> Authenticator | None:
        """A connection's credentials go to its own origin only, and a step's own header takes their place."""
        applies = self.authenticator and self.authenticator.header not in self.headers
        return self.authenticator if applies and origin_of(self.url) == self.base_origin else None

    @property
    def limiter_key(self) -> str:
        return "{}://{}:{}".format(*self.base_origin)

    def describe(self) -> str:
        return f"{self.method} {self.url.copy_with(userinfo=b'') if self.url.userinfo else self.url}"

    def contents(self) -> str:
        """The headers, without any value that could be a credential, and the start of the body."""
        headers = self.to_raw().headers
        if (authenticator := self.active_authenticator) and authenticator.header:
            headers[authenticator.header] = MASK
        lines = [f"{name}: {value if name in _SHOWN_HEADERS else MASK}" for name, value in headers.items()]
        return "\n".join([*lines, "", (self.content or b"")[:_DESCRIBED_BYTES].decode(errors="replace")])

    def to_raw(self) -> RawRequest:
        origin = origin_of(self.url)
        headers = {name: value for name, (value, only_for) in self.headers.items() if only_for in (None, origin)}
        route = self.route if origin == self.base_origin else self.route.without_certificate()
        url = self.authenticator.withhold(self.url) if self.authenticator and origin != self.base_origin else self.url
        return RawRequest(
            self.method, url, headers, self.content, self.role, route, self.stream, self.reading.may_be_large
        )


@functools.lru_cache(maxsize=1024)
def parse_url(text: str, relative_to: httpx.URL | None = None) -> httpx.URL:
    try:
        url = relative_to.join(text) if relative_to else httpx.URL(text)
        if url.scheme not in ("http", "https") or not url.host or "%" in url.host or not 0 < origin_of(url)[2] < 65_536:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        raise StepError(Code.CONFIG_ERROR, f"`{text}` is not an http:// or https:// address") from None
    return url


def build_request(caller: Caller, spec: Request, connection: Connection | None) -> Outgoing:
    method = spec.method
    if has_expression(method):
        method = read_method(caller.evaluate(method), spec.computed_methods)

    def url_of(text: str) -> str:
        return url_text(caller.pieces(text), allow_empty_segments=method in READ_METHODS)

    base = parse_url(url_of(connection.base_url)) if connection and connection.base_url else None
    url = with_query(join_url(base, url_of(spec.url)), _pairs(caller, "query", spec.query))
    base_origin = origin_of(base or url)
    headers = {name: Header(value) for name, value in DEFAULT_HEADERS.items()}
    authenticator, route = None, route_for(caller, connection)
    if connection:
        headers |= _headers(caller, connection.headers, base_origin)
    if connection and connection.auth:
        authenticator = authenticator_for(caller, connection)
        headers.pop(authenticator.header, None)
        for credential in authenticator.credentials:
            caller.mask.learn(credential)
        authenticator = None if authenticator.yields_to(url) else authenticator
    headers |= _headers(caller, spec.headers, origin_of(url))
    content, content_type = _content(caller, spec, headers.get("content-type", Header("")).value)
    if content is not None and (spec.multipart is not None or "content-type" not in headers):
        headers["content-type"] = Header(content_type)
    stream = None
    if isinstance(content, FileBody):
        stream, content = content, content.describe()
    reading = Reading(spec.parse, spec.encoding)
    return Outgoing(method, url, headers, content, base_origin, authenticator, spec.role, route, stream, reading)


@functools.lru_cache(maxsize=1024)
def join_url(base: httpx.URL | None, text: str) -> httpx.URL:
    if base is None or is_absolute(text):
        return parse_url(text)
    path, _, query = text.partition("#")[0].partition("?")
    start = str(base.copy_with(query=None, fragment=None))
    joined = f"{start.rstrip('/')}/{path.lstrip('/')}" if path else start
    queries = "&".join(filter(None, [base.query.decode(), query]))
    return parse_url(f"{joined}?{queries}" if queries else joined)


def with_query(url: httpx.URL, pairs: list[tuple[str, str]], *, replace: bool = False) -> httpx.URL:
    """Leaves the query that is there byte for byte, since it may be signed."""
    if not pairs:
        return url
    replaced = [name for name, _ in pairs] if replace else []
    parts = url.query.decode().split("&")
    kept = [part for part in parts if part and unquote_plus(part.partition("=")[0]) not in replaced]
    query = "&".join([*kept, urlencode(pairs, quote_via=quote)])
    return parse_url(f"{url.copy_with(query=None, fragment=None)}?{query}")


def _mapping(caller: Caller, key: str, field: Json) -> dict[str, Json]:
    mapping = field and caller.evaluate(field)
    if not isinstance(mapping, dict):
        raise StepError(Code.EXPRESSION_ERROR, f"`{key}` must be a mapping, not {values.kind_of(mapping)}")
    caller.files.refuse_as_text(mapping, f"`{key}`")
    return mapping


def _pairs(caller: Caller, key: str, field: Json) -> list[tuple[str, str]]:
    return pairs_of(_mapping(caller, key, field))


def pairs_of(mapping: dict[str, Json]) -> list[tuple[str, str]]:
    """A list repeats its name, and null is left out."""
    listed = ((name, value if isinstance(value, list) else [value]) for name, value in mapping.items())
    return [(name, values.as_text(value)) for name, each in listed for value in each if value is not None]


def _headers(caller: Caller, field: Json, origin: Origin) -> dict[str, Header]:
    headers: dict[str, Header] = {}
    for written, text in _pairs(caller, "headers", field):
        name = written.lower()
        if not HEADER_NAME.fullmatch(name) or name in ("content-length", "transfer-encoding"):
            raise StepError(Code.CONFIG_ERROR, f"{values.dump_text(written)} cannot be set as a header")
        value = header_value(name, f"{headers[name].value}, {text}" if name in headers else text)
        headers[name] = Header(value, None if name in _HARMLESS_HEADERS else origin)
    return headers


def header_value(name: str, text: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text):
        hint = "Remove it from the value or the secret, for example with `| trim`."
        raise StepError(Code.CONFIG_ERROR, f"The header {name} holds a line break or a control character", hint)
    return text.strip()


def _content(caller: Caller, spec: Request, content_type: str) -> tuple[bytes | FileBody | None, str]:
    """Returns the body, and the type to send if the author names none."""
    if spec.has_json:
        caller.files.warn_if_in_json(document := caller.evaluate(spec.json_body))
        return values.dump(document), "application/json"
    if spec.multipart is not None:
        return multipart_body(caller, spec.multipart, content_type)
    if spec.form_style == "brackets":
        return urlencode(bracket_pairs(_mapping(caller, "form", spec.form))).encode(), FORM
    if spec.form is not None:
        return urlencode(_pairs(caller, "form", spec.form)).encode(), FORM
    if spec.body is None:
        return None, ""
    pieces = caller.pieces(spec.body)
    if file := caller.files.whole_file(spec.body, pieces, "`body`"):
        return FileBody(caller.files, [file], file.to_json()), file.content_type
    return field_body(spec.body, pieces, content_type).encode(), "text/plain; charset=utf-8"

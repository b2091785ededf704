"""Joins a field's pieces into text, with each value escaped for its place in the text."""

import html
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from surefoot.activities.net.http.csv_template import SEPARATORS, table_text
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import Escaped, Piece
from surefoot.flow.fields import is_absolute, is_one_expression
from surefoot.flow.values import Json, as_text, dump_text

FORM = "application/x-www-form-urlencoded"
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def _is_escaped(value: Json, target: str) -> bool:
    return isinstance(value, Escaped) and value.target in (target, "any")


def url_text(pieces: Sequence[Piece], *, allow_empty_segments: bool) -> str:
    url = ""
    in_path: list[int] = []  # where each value in the path starts
    for number, piece in enumerate(pieces):
        if piece.null:
            _refuse_null_before_query(url, piece)
        text = piece.text()
        if number == 0 and not piece.literal:
            url = text.strip()
        elif piece.literal or _is_escaped(piece.value, "any"):
            url += text
        elif is_absolute(url) and not re.search(r"[/?#]", url.partition("://")[2]):
            url += quote(text, safe="" if "@" in _next_literal(pieces, number) else ":[]")
        else:
            in_path += [] if re.search("[?#]", url) else [len(url)]
            url += text if _is_escaped(piece.value, "url") else quote(text, safe="")
    for start in in_path:
        segment = re.split("[/?#]", url[url.rfind("/", 0, start) + 1 :], maxsplit=1)[0]
        # Servers resolve these however they are escaped, so the request would go to another resource.
        if segment in (".", "..") or not (segment or allow_empty_segments):
            message = f'The value "{segment}" cannot be a segment of the URL\'s path'
            raise StepError(Code.CONFIG_ERROR, message, "Check the data.")
    return url


def _refuse_null_before_query(url: str, piece: Piece) -> None:
    """`/orders/null` is another resource, which a PUT would create and a GET would report as missing."""
    if not re.search("[?#]", url) and re.match("[^?#]*null", as_text(piece.value), re.IGNORECASE):
        hint = "Check the data, or leave such items out with a `filter` step or a `search`."
        raise StepError(Code.CONFIG_ERROR, f"{piece.null}, and null cannot be in a URL's host or path", hint)


def _next_literal(pieces: Sequence[Piece], number: int) -> str:
    """The author's text from this piece to the end of the host."""
    return "".join(piece.value for piece in pieces[number:] if piece.literal).partition("/")[0]


def body_text(pieces: Sequence[Piece], media_type: str) -> str:
    if is_json(media_type):
        return _json_text(pieces)
    if media_type == FORM:
        return _escaped_text(pieces, "url", lambda text: quote(text, safe=""))
    if media_type.endswith(("/xml", "+xml", "/html")):
        return _escaped_text(pieces, "xml", html.escape)
    if media_type in SEPARATORS:
        return table_text(pieces, SEPARATORS[media_type])
    return _escaped_text(pieces, "any", str)


def field_body(field: str, pieces: Sequence[Piece], content_type: str) -> str:
    """A body that is one expression is the whole document, so there is nothing around it to escape for."""
    media_type = media_type_of(content_type)
    is_whole = is_one_expression(field) and not (is_json(media_type) and pieces[0].value is None)
    return body_text(pieces, "" if is_whole else media_type)


def media_type_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


def _escaped_text(pieces: Sequence[Piece], target: str, escape: Callable[[str], str]) -> str:
    return "".join(
        piece.value if piece.literal or _is_escaped(piece.value, target) else escape(piece.text()) for piece in pieces
    )


def _json_text(pieces: Sequence[Piece]) -> str:
    """Between the author's quotes a value is string content. Elsewhere it is one whole JSON value."""
    parts, in_string = [], False
    for piece in pieces:
        value = piece.value
        if piece.literal:
            in_string ^= re.sub(r"\\.", "", value).count('"') % 2 == 1
            parts.append(value)
        elif in_string:
            parts.append(value if _is_escaped(value, "any") else dump_text(piece.text())[1:-1])
        elif _is_escaped(value, "json") or (isinstance(value, str) and _JSON_NUMBER.fullmatch(value)):
            parts.append(value)
        else:
            parts.append(dump_text(value))
    return "".join(parts)

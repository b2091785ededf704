"""Reads a delivery's body as JSON, a form or text. Whatever cannot be read raises ValueError with the cause."""

import codecs
import contextlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from email.message import Message
from typing import TypeAlias
from urllib.parse import parse_qsl

from surefoot.exceptions import BadInputError
from surefoot.flow import limits, values
from surefoot.flow.values import Json
from surefoot.starter.multipart import Part, split_parts

MakeFile: TypeAlias = Callable[[str, str, bytes], Json]
"""Takes a name, a content type and the content, and returns a file value."""

FORM = "application/x-www-form-urlencoded"
_CHARSET_FIELDS = ("_charset_", "charset")  # as browsers and PayPal spell it
_CHARSET_PAIR = re.compile(rb"(?:^|&)((?:_charset_|charset)=[^&]*)")
_ASCII = "".join(map(chr, range(32, 127)))
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")  # Python has codecs of these names


def media_type_and_charset(content_type: str) -> tuple[str, str | None]:
    described = Message()
    described["content-type"] = content_type
    return described.get_content_type(), described.get_content_charset()


def read_request(
    content: bytes, headers: Mapping[str, str], query: str, hidden: Collection[str], make_file: MakeFile
) -> dict[str, Json]:
    """What a flow reads of a delivery or a callback, without the `hidden` headers. Raises BadInputError."""
    try:
        body, fields = read_body(content, headers, make_file), read_fields(query)
    except (ValueError, TypeError) as error:
        raise BadInputError(f"The delivery cannot be read: {error}") from None
    return {"body": body, "headers": {name: headers[name] for name in headers if name not in hidden}, "query": fields}


def read_body(content: bytes, headers: Mapping[str, str], make_file: MakeFile) -> Json:
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise ValueError("it must not be compressed")
    content_type = headers.get("content-type", "application/json")
    media_type, charset = media_type_and_charset(content_type)
    if not content.strip():
        return None
    if media_type == "multipart/form-data":
        return _read_multipart(split_parts(content, content_type), charset, make_file)
    if media_type == FORM:
        return _read_form(content, charset)
    if not (text := _decode(content, charset or "utf-8")).strip():
        return None
    return values.parse(text) if media_type.endswith(("/json", "+json")) else text


def read_fields(text: str, charset: str = "utf-8") -> dict[str, Json]:
    pairs = parse_qsl(text, True, encoding=charset, errors="strict", max_num_fields=limits.DELIVERY_FIELDS)
    return _grouped(values.from_python(pairs))


def _grouped(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """A name that is repeated gives a list."""
    fields: dict[str, list[Json]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in fields.items()}


def _decode(content: bytes, charset: str) -> str:
    try:
        if codecs.lookup(charset).name in _NOT_CHARSETS:
            raise LookupError
        return values.whole_characters(content.decode(charset))
    except LookupError:
        raise ValueError(f"the charset {values.dump_excerpt(charset)} is not known") from None


def _charset_in(fields: Mapping[str, str]) -> str | None:
    """Such a field may also be plain data. It counts only if it names a charset that it could be written in."""
    for name in filter(None, map(fields.get, _CHARSET_FIELDS)):
        with contextlib.suppress(ValueError):
            if _decode(_ASCII.encode(), name) == _ASCII:
                return name
    return None


def _read_form(content: bytes, declared: str | None) -> dict[str, Json]:
    """Takes the first that fits of the header's charset, or else UTF-8, and the form's own. UTF-8 is tried last."""
    named = _charset_in(dict(parse_qsl(b"&".join(_CHARSET_PAIR.findall(content)).decode("latin-1"))))
    *earlier, last = filter(None, [declared, named] if declared else [named, "utf-8"])
    for charset in earlier:
        with contextlib.suppress(UnicodeError):
            return read_fields(_decode(content, charset), charset)
    return read_fields(_decode(content, last), last)


def _read_multipart(parts: list[Part], declared: str | None, make_file: MakeFile) -> dict[str, Json]:
    hints = {
        name: part.content.decode("latin-1")
        for part in parts
        if part.filename is None and (name := part.name.decode("latin-1")) in (*_CHARSET_FIELDS, "charsets")
    }
    default, by_field = _charset_in(hints) or declared or "utf-8", _charsets_by_field(hints)
    pairs = []
    for part in parts:
        name = _decode(part.name, default)
        try:
            pairs.append((name, _value_of(part, by_field.get(name, default), default, make_file)))
        except ValueError as error:
            raise ValueError(f"the part {values.dump_excerpt(name)}: {error}") from None
    return _grouped(pairs)


def _charsets_by_field(fields: Mapping[str, str]) -> dict[str, str]:
    """SendGrid posts each field of a mail in the charset that the mail had, and lists those as JSON."""
    with contextlib.suppress(ValueError):
        if isinstance(listed := values.parse(fields.get("charsets", "")), dict):
            return {name: charset for name, charset in listed.items() if charset and isinstance(charset, str)}
    return {}


def _value_of(part: Part, text_charset: str, name_charset: str, make_file: MakeFile) -> Json:
    if part.filename == b"" and not part.content:  # a browser's file input in which nothing was chosen
        return None
    if part.filename is not None:
        return make_file(_decode(part.filename, part.filename_charset or name_charset), part.content_type, part.content)
    media_type, charset = media_type_and_charset(part.content_type)
    try:
        return _decode(part.content, charset or text_charset)
    except UnicodeError:
        if charset or media_type.startswith("text/"):
            raise
        return make_file("", part.content_type, part.content)  # RFC 7578 lets a file go without a name

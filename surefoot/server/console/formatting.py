"""Formats values for the console's templates."""

import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import quote, quote_plus

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from surefoot.flow import values
from surefoot.flow.error_reasons import said_in
from surefoot.flow.errors import format_count
from surefoot.flow.times import format_duration, format_elapsed, format_time
from surefoot.flow.triggers import format_trigger
from surefoot.flow.values import Json
from surefoot.server.console.inputs import fields_of

_SHOWN_CHARACTERS = 20_000
_SPANS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))
# Hints are written for the command line, so these replace each command with its place in the console.
_WITHOUT_COMMANDS = {
    "use `surefoot runs resume` with --assume-done or --resend": "resume the run and say what you found",
    "go on from here with `surefoot runs resume`": "resume the run",
    ": see `surefoot runs logs`": "",
    "with `surefoot runs logs`": "in the log",
    "`surefoot runs logs`": "the log",
    "`surefoot runs list`": "The run history",
    "with `surefoot errors list[^`]*`": "on the Errors page",
    "with `surefoot flows pause[^`]*`": "on the Flows page",
    "with `surefoot secrets set[^`]*`": "on the Secrets page",
}
_PLAIN = re.compile(r"[\w.-]+", re.ASCII)
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*"):|("(?:[^"\\]|\\.)*"?)|([-\w.+]+)|[^"\w-]+')


def query_string(query: Mapping[str, Any]) -> str:
    return "&".join(
        [f"{_in_query(name)}={_in_query(value)}" for name, value in query.items() if value not in (None, "")]
    )


def _in_query(value: Any) -> str:
    """Most are ids and names, which need no quoting."""
    return text if _PLAIN.fullmatch(text := str(value)) else quote_plus(text)


def url(*segments: str, **query: Any) -> str:
    path = "/".join(quote(segment, safe="") for segment in segments)
    return f"/{path}?{query_string(query)}".removesuffix("?")


def with_zone(text: str | None, zone: tzinfo) -> str | None:
    """Adds the zone that a browser's date field omits. Other text is returned unchanged, for the filter to check."""
    try:
        at = datetime.fromisoformat(text or "")
    except ValueError:
        return text
    return at.replace(tzinfo=at.tzinfo or zone).isoformat()


def _local(context: Context, at: datetime, text: str) -> Markup:
    """`Markup.format` would take a tenth of a list's time, and none of these texts is a user's."""
    whole = f"{at.astimezone(context['zone']):%a %d %b %Y, %H:%M:%S %Z}"
    return Markup(f'<time datetime="{format_time(at)}" title="{whole}">{text}</time>')


@pass_context
def _relative(context: Context, at: datetime) -> Markup:
    seconds = (datetime.now(UTC) - at).total_seconds()
    span = next((f"{abs(seconds) // size:.0f} {unit}" for unit, size in _SPANS if abs(seconds) >= size), "1 s")
    return _local(context, at, f"in {span}" if seconds < 0 else "just now" if seconds < 60 else f"{span} ago")


@pass_context
def _clock(context: Context, at: datetime, pattern: str = "%d %b, %H:%M:%S") -> Markup:
    return _local(context, at, at.astimezone(context["zone"]).strftime(pattern))


def _prose(text: str) -> Markup:
    if "`" not in text:
        return escape(text)
    for command, words in _WITHOUT_COMMANDS.items():
        text = re.sub(command, words, text)
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _pretty(value: Json) -> Markup:
    whole = value if isinstance(value, str) else values.dump_text(value, indent=2)
    text = whole[:_SHOWN_CHARACTERS]
    shown = escape(text) if isinstance(value, str) else Markup().join(map(_coloured, _JSON_TOKEN.finditer(text)))
    return shown + (f"\n… and {len(whole) - len(text):,} more characters" if text != whole else "")


def _coloured(token: re.Match[str]) -> Markup:
    kind = {1: "key", 2: "string", 3: "literal"}.get(token.lastindex or 0)
    return Markup('<span class="{}">{}</span>').format(kind, token[0]) if kind else escape(token[0])


def _as_data(text: str) -> Json:
    """Parses a body that is valid JSON, so that it can be shown indented."""
    with contextlib.suppress(ValueError):
        return values.parse(text) if text[0] in "[{" else text
    return text


def _brief(value: Json, characters: int = 120) -> str:
    return "" if value is None else values.as_text(values.excerpt(value, characters))


def _error_summary(reply: Json) -> str:
    """Picks the message out of an error reply, since it usually says more than the status."""
    texts = (leaf for _, leaf in values.leaves(reply) if isinstance(leaf, str))
    return _brief(said_in(reply) or next(texts, None))


@functools.lru_cache(1_000)
def _words(name: str) -> str:
    return re.sub(r"(?i)\b(url|json|id)\b", lambda word: word[0].upper(), name.replace("_", " ").capitalize())


FILTERS: dict[str, Callable[..., Any]] = {
    "relative": _relative,
    "clock": _clock,
    "took": lambda span: format_elapsed(span.started_at, span.ended_at),
    "duration": format_duration,
    "trigger": format_trigger,
    "prose": _prose,
    "pretty": _pretty,
    "as_data": _as_data,
    "brief": _brief,
    "error_summary": _error_summary,
    "json": values.dump_text,
    "number": "{:,}".format,
    "counted": format_count,
    "words": _words,
    "input_fields": fields_of,
}

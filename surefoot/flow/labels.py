"""The summaries and details that Temporal's UI shows. It renders them as Markdown."""

import json
import re

_SUMMARY_BYTES = 200  # Temporal's limit is 400, and a codec adds to it
# Some views show a summary as it is, so the usual `ship_order` and `each[3]` get no backslash.
_MARKUP = re.compile(
    r"""
    [\\`*<>&~|#!@:$]
    | (?<![^\W_])_ | _(?![^\W_])  # not within a word
    | (?<=\])\(
    | (?<=www)\.
    | ^[-+]
    | (?<=\d)[.)](?=\ |$)  # an item of a list
    """,
    re.VERBOSE | re.IGNORECASE,
)


def as_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def summary(*names: str) -> str:
    """The names on one line, without their beginning if that would be too long."""
    text = " / ".join(filter(None, names))
    shown, kept = as_markdown(text), min(len(text), _SUMMARY_BYTES)
    while len(json.dumps(shown)) > _SUMMARY_BYTES:
        kept = kept * 9 // 10
        shown = as_markdown(f"…{text[-kept:]}")
    return shown


def details(**facts: str | None) -> str:
    lines = (f"- {name.replace('_', ' ').capitalize()}: {summary(fact)}" for name, fact in facts.items() if fact)
    return "\n".join(lines)

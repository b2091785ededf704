"""The errors for a file of records that is refused. The caller adds the file's name."""

import re
from collections.abc import Sequence

from surefoot.flow.limits import MB
from surefoot.flow.values import dump_text
from surefoot.formats import limits


def setting(key: str, value: str | None = None) -> str:
    """An option as a flow spells it, and as the command does."""
    flag = f"--{key.replace('_', '-')}"
    if value is None:
        return f"`{key}` ({flag})"
    spelt = value if re.fullmatch(r"\w[\w-]*", value) else dump_text(value)
    return f"`{key}: {spelt}` ({flag} {spelt})"


NOT_UTF8 = f"the file is not UTF-8. Save it as UTF-8, or state its encoding, such as {setting('encoding', 'cp1252')}"


class FormatError(ValueError):
    """A file cannot be read or written. The message names the place and the cause."""


class TooLargeError(FormatError):
    """A stated limit was passed."""


def record_too_large(place: str, advice: str = "") -> TooLargeError:
    return TooLargeError(f"{place}: it is larger than the limit of {limits.RECORD_BYTES // MB} MB for a record{advice}")


def listed(names: Sequence[str]) -> str:
    """Formats names from a file for a message, shortening long names and long lists."""
    shown = [f"`{name[:60]}…`" if len(name) > 60 else f"`{name}`" for name in names[:25]]
    return ", ".join([*shown, "…"] if len(names) > 25 else shown)

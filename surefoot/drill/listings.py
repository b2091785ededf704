"""A folder's listing, as the body of a fixture."""

from collections.abc import Iterable
from datetime import UTC, datetime

from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.folders import Entry
from surefoot.flow.times import format_time
from surefoot.flow.values import Json


def dump(entries: Iterable[Entry]) -> bytes:
    files = (one for one in entries if not one.is_folder)
    return values.dump(
        [{"name": one.name, "size": one.size, "modifiedAt": format_time(one.modified or 0)} for one in files]
    )


def parse(content: bytes) -> list[Entry]:
    try:
        return [_entry({"name": one} if isinstance(one, str) else one) for one in values.load(content or b"[]")]
    except (ValueError, TypeError, LookupError):
        message = "The fixture of a LIST must have a list of names, or of {name, size, modifiedAt}, as its body"
        raise StepError(Code.CONFIG_ERROR, message, "Give each of the step's fixtures a `method`.") from None


def _entry(given: Json) -> Entry:
    name, modified = str(given["name"]), datetime.fromisoformat(given.get("modifiedAt") or "1970-01-01")
    return Entry(name, int(given.get("size", 0)), modified.replace(tzinfo=modified.tzinfo or UTC).timestamp())

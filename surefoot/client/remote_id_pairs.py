"""Reads the pairs of trace key and remote id that `sync link` loads."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from surefoot.flow import values
from surefoot.flow.sync_rule import is_remote_id
from surefoot.flow.values import Json
from surefoot.formats import FormatError, format_of, read_records
from surefoot.store.importing import key_of

_REMOTE_ID = "remote_id"


def read_pairs(source: str | os.PathLike[str] | Mapping[str, Json], key: str | None) -> dict[str, Json]:
    if isinstance(source, Mapping):
        return _pairs_in(((f"`{own}`", {"key": own, _REMOTE_ID: theirs}) for own, theirs in source.items()), "key")
    try:
        with (file := Path(source)).open("rb") as stream:
            return _pairs_in(read_records(stream, format_of(file.name), _REMOTE_ID, [key] if key else []), key)
    except OSError as error:
        raise FormatError(f"cannot be read: {error.strerror or error}") from None


def _pairs_in(rows: Iterable[tuple[str, Json]], key: str | None) -> dict[str, Json]:
    """Two keys with one id would overwrite each other's record, so that is refused as two ids for a key are."""
    ids: dict[str, Json] = {}
    owners: dict[str, str] = {}
    for place, row in rows:
        if not (isinstance(row, dict) and is_remote_id(row.get(_REMOTE_ID))):
            raise FormatError(f"{place}: `{_REMOTE_ID}` must be text or a number")
        key = key or _only_other_column(row)
        own, text = key_of(place, row, key), values.as_text(row[_REMOTE_ID]).strip()
        earlier = ids.setdefault(own, text if isinstance(row[_REMOTE_ID], str) else row[_REMOTE_ID])
        if values.as_text(earlier) != text:
            raise FormatError(f"{place}: the key {own} has two remote ids, {earlier} and {text}")
        if owners.setdefault(text, own) != own:
            raise FormatError(f"{place}: the remote id {text} belongs to two keys, {owners[text]} and {own}")
    return ids


def _only_other_column(row: dict[str, Json]) -> str:
    others = [name for name in row if name != _REMOTE_ID]
    if len(others) != 1:
        raise FormatError(
            f"it needs one column of keys beside `{_REMOTE_ID}`. If it has more, name that one with --key"
        )
    return others[0]

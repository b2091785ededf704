"""Applies `types` to records from JSON, where a name can be a path and a record can lack it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from surefoot.flow.errors import suggest
from surefoot.flow.expressions import dig
from surefoot.flow.fields import is_body_path, split_body_path
from surefoot.flow.tables import ReadOptions
from surefoot.formats.cell_types import converters_of
from surefoot.formats.errors import FormatError, listed, setting
from surefoot.formats.table import PlacedRecord


def with_types(records: Iterable[PlacedRecord], options: ReadOptions) -> Iterator[PlacedRecord]:
    converters = converters_of(options)
    paths = {name: split_body_path(name) if is_body_path(name) else (name,) for name in converters}
    unseen, record = dict.fromkeys(converters), None
    for place, record in records:
        for name, convert in converters.items():
            *above, last = (name,) if name in record else paths[name]
            try:
                with suppress(LookupError):
                    holder = dig(record, above)
                    if isinstance(holder, str):  # it has elements, but is not a list
                        continue
                    if holder is not None:
                        holder[str(last) if isinstance(holder, dict) else last] = convert(dig(holder, [last]))
                    unseen.pop(name, None)
            except FormatError as error:
                raise FormatError(f"{place}, field {listed([name])}: {error}") from None
        yield place, record
    if record is not None and unseen:
        advice = suggest(next(iter(unseen)), record)
        raise FormatError(f"no record has {listed([*unseen])}, which {setting('types')} names. {advice}")

"""What a flow or a command states about a file of records, so that nothing has to be guessed."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field

from surefoot.flow import limits
from surefoot.flow.errors import join_words, suggest
from surefoot.flow.fields import AnyCase, Count, Model, PlainText, is_text_encoding, refusal, require

DELIMITED = ("csv", "tsv")
TABLES = (*DELIMITED, "xlsx")
_JSON = ("json", "jsonl")
_FORMAT_NAMES = {"csv": "CSV", "tsv": "TSV", "xlsx": "xlsx", "json": "JSON", "jsonl": "JSON Lines"}
_TYPE_NAMES = ("number", "boolean", "text")
_DIRECTIVE = re.compile("%(.?)", re.DOTALL)


def directives_in(date_format: str) -> set[str]:
    return set(_DIRECTIVE.findall(date_format))


def _column_type(text: str) -> str:
    if "%" not in text:
        if text.lower() not in _TYPE_NAMES:
            advice = suggest(text.lower(), _TYPE_NAMES)
            raise ValueError(f'`{text}` is not a type. {advice} For a date, give its format, such as "%d.%m.%Y"')
        return text.lower()
    used = directives_in(text)
    if (unknown := min(used - set("YymbBdaAHIpMSfz%"), default=None)) is not None:
        advice = (
            "Use %z, for an offset such as +01:00" if unknown == "Z" else "Use %Y %y %m %b %B %d %H %I %p %M %S %f %z"
        )
        raise ValueError(f"`%{unknown}` cannot be in a date's format. {advice}")
    parts = [used & set(part) for part in ("Yy", "mbB", "d", "HI")]
    if any(parts[:3]) and not all(parts[:3]):
        raise ValueError(f"`{text}` needs a year (%Y), a month (%m) and a day (%d), or the rest would be a guess")
    if ("I" in used) != ("p" in used):
        raise ValueError(f"`{text}` needs both %I and %p for a 12-hour clock, or else %H")
    if not parts[3] and (used & set("MSfz") or not parts[0]):
        raise ValueError(f"`{text}` needs an hour (%H)" + ("" if parts[0] else ", or a year, a month and a day"))
    if "z" in used and not parts[0]:
        raise ValueError(f"`{text}` has an offset, so it needs a date")
    if ("S" in used and "M" not in used) or ("f" in used and "S" not in used):
        raise ValueError(f"`{text}` leaves out a part of the time. Minutes are %M, and seconds are %S")
    named = [one for one in _DIRECTIVE.findall(text) if one != "%"]
    if len(named) > len(set(named)) or any(len(part) > 1 for part in parts):
        raise ValueError(f"`{text}` has the same part twice. A month is %m, and minutes are %M")
    return text


def _delimiter(text: str) -> str:
    character = "\t" if text.lower() in ("\\t", "tab") else text
    if len(character) != 1 or character in '"\r\n\0' or character.isalnum():
        raise ValueError(
            'must be one character, such as ";" or "|", or `tab`. It cannot be a letter, a digit or a quote'
        )
    return character


Encoding: TypeAlias = Annotated[
    PlainText, require(is_text_encoding, "`{}` is not a text encoding. Some are utf-8, cp1252, utf-16 and shift_jis")
]
Delimiter: TypeAlias = Annotated[PlainText, AfterValidator(_delimiter)]
ColumnType: TypeAlias = Annotated[PlainText, AfterValidator(_column_type)]

_FORMATS_OF_OPTION: dict[str, tuple[str, ...]] = {
    "encoding": (*DELIMITED, *_JSON),
    "sheet": ("xlsx",),
    "delimiter": DELIMITED,
    "quote": DELIMITED,
    "skip_footer": TABLES,
    "decimal": (*TABLES, *_JSON),
    "types": (*TABLES, *_JSON),
    "escape_formulas": DELIMITED,
}


def find_misfit(options: Collection[str], format: str | None) -> tuple[str, str] | None:
    """The first of these options that means nothing in a format, and a message that says so."""
    for option in options:
        if format not in (formats := _FORMATS_OF_OPTION[option]):
            names = [_FORMAT_NAMES[one] for one in formats]
            fitting = join_words(names, "or") if names[1:] else names[0]
            here = f", and this is {_FORMAT_NAMES[format]}" if format in _FORMAT_NAMES else ". Set `format` to that"
            return option, f"`{option}` goes with {fitting}{here}"
    return None


def format_by_suffix(name: str) -> str | None:
    """The format that a name in a flow shows before it is evaluated."""
    suffix = PurePosixPath(name).suffix[1:].lower()
    return suffix if suffix in _FORMAT_NAMES else None


def refuse_misfit(options: Collection[str], format: str | None) -> None:
    if misfit := find_misfit(options, format):
        raise refusal(misfit[1], misfit[0])


def _options_last() -> ConfigDict:
    """The editor follows the schema's order, in which a base's keys would come before the step's own."""

    def reorder(schema: dict[str, Any]) -> None:
        schema["properties"] = dict(
            sorted(schema["properties"].items(), key=lambda item: item[0] in _FORMATS_OF_OPTION)
        )

    return ConfigDict(json_schema_extra=reorder)


class ReadOptions(Model):
    """How a file of records is read. A step that reads one has these keys."""

    model_config = _options_last()

    encoding: Encoding | None = None
    """The text's encoding, such as cp1252 or utf-16. The default is UTF-8."""
    sheet: PlainText | None = None
    """The name of the workbook's sheet that holds the records."""
    delimiter: Delimiter | None = None
    """The character between cells. Without it, the header must show which of comma, semicolon and tab it is."""
    quote: AnyCase[Literal["double", "none"]] | None = None
    """In CSV and TSV, `none` reads quotes as data, and `double` trusts that they enclose cells."""
    skip_footer: Count | None = Field(None, ge=0, le=limits.FOOTER_ROWS)
    """How many rows at the end are not records. Empty rows do not count."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of the columns that `types` makes numbers. The default is a point."""
    types: dict[PlainText, ColumnType] = Field(default_factory=dict)
    """Gives columns a type: `number`, `boolean`, `text`, or a date's format such as "%d.%m.%Y"."""

    def stated_options(self) -> list[str]:
        return [name for name in ReadOptions.model_fields if getattr(self, name) not in (None, {})]

    def binding_options(self) -> list[str]:
        """Those that must fit a format which only the file's name tells. Released flows have `quote` for any name."""
        return [name for name in self.stated_options() if name != "quote"]

    def read_options(self, field_map: Mapping[str, str] | None = None) -> "ReadOptions":
        """These keys alone. In `types`, a field of `field_map` gives way to the column that it comes from."""
        types = {(field_map or {}).get(name, name): kind for name, kind in self.types.items()}
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields} | {"types": types})

    def check_types(self, field_map: Mapping[str, str] | None = None) -> None:
        """Refuses `decimal` and `types` where they would have no effect, or could mean two things."""
        if self.decimal == "," and "number" not in self.types.values():
            raise refusal("`decimal` applies to the columns that `types` makes numbers, and there are none", "decimal")
        if not field_map:
            return
        columns = [field_map.get(name, name) for name in self.types]
        for name, column in zip(self.types, columns, strict=True):
            if column not in field_map.values():
                advice = suggest(name, [*field_map, *field_map.values()])
                raise refusal(f"`field_map` does not use `{name}`. {advice}", "types", name)
            if column != name and name in field_map.values():
                cause = f"`{name}` could be the column of that name, or the field that comes from `{column}`"
                raise refusal(f"{cause}. Use a name that `field_map` has on one side only", "types", name)
            if columns.count(column) > 1:
                raise refusal(f"the column `{column}` is given a type twice", "types", name)


class WriteOptions(Model):
    """How a file is written. A step that writes one has these keys."""

    model_config = _options_last()

    encoding: Encoding | None = None
    """The text's encoding, such as cp1252. The default is UTF-8. A character that it cannot hold fails the step."""
    delimiter: Delimiter | None = None
    """The character between cells. The default is a comma in CSV, and a tab in TSV."""
    escape_formulas: bool = True
    """Puts an apostrophe before text that a spreadsheet would run as a formula. Turn it off for a program's sake."""

    def stated_options(self) -> list[str]:
        return [name for name, field in WriteOptions.model_fields.items() if getattr(self, name) != field.default]

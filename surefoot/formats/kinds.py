"""The formats, and how a file's name and first bytes tell them apart."""

import mimetypes
from enum import StrEnum
from pathlib import PurePath
from typing import BinaryIO

from surefoot.flow.files import UNKNOWN_TYPE
from surefoot.formats.errors import FormatError


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"
    JSON = "json"
    JSONL = "jsonl"


class Quote(StrEnum):
    """What `"` means in CSV and TSV."""

    DOUBLE = "double"  # it encloses a cell
    NONE = "none"  # it is data


MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.TSV: "text/tab-separated-values",
    Format.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    Format.JSON: "application/json",
    Format.JSONL: "application/x-ndjson",
}
_SUFFIXES = {f".{format}": format for format in Format} | {".ndjson": Format.JSONL, ".txt": Format.CSV}
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")
_ZIP_START = b"PK\x03\x04"
_OLD_OFFICE_START = b"\xd0\xcf\x11\xe0"


def format_of(name: str) -> Format:
    suffix = PurePath(name).suffix.lower()
    if suffix in _OTHER_SPREADSHEETS:
        raise FormatError(f"{suffix} files are not supported. Save it as .xlsx or as CSV")
    if suffix not in _SUFFIXES:
        raise FormatError(f"the name does not tell the format. It must end in one of {', '.join(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def type_by_name(name: str) -> str:
    content_type, compression = mimetypes.guess_type(f"/{name}")  # without the slash, `data:` would begin a URL
    return content_type if content_type and not compression else UNKNOWN_TYPE


def refuse_misnamed(stream: BinaryIO, format: Format) -> None:
    stream.seek(0)
    start = stream.read(8)
    if start.startswith(_OLD_OFFICE_START):
        raise FormatError("it is an old .xls workbook, or has a password. Save it as .xlsx without a password")
    if format == Format.XLSX:
        if not start:
            raise FormatError("the file is empty")
        if not start.startswith(_ZIP_START):
            raise FormatError("it is not an xlsx workbook. If it is text, give it the name of its format, such as .csv")
    elif start.startswith(_ZIP_START):
        raise FormatError("it is an xlsx workbook or a zip archive, not text. Rename it to .xlsx, or unpack it")

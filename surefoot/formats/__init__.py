"""Reads and writes files of records: CSV, TSV, xlsx, JSON and JSON Lines."""

from surefoot.formats.errors import FormatError, TooLargeError
from surefoot.formats.kinds import Format, Quote, format_of
from surefoot.formats.reading import read_records
from surefoot.formats.text import read_text
from surefoot.formats.writing import escape_formula, write_records, write_text

__all__ = [
    "Format",
    "FormatError",
    "Quote",
    "TooLargeError",
    "escape_formula",
    "format_of",
    "read_records",
    "read_text",
    "write_records",
    "write_text",
]

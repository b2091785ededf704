"""Reads the one sheet of an xlsx workbook that holds the records."""

import posixpath
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile, ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from surefoot.flow.limits import MB
from surefoot.flow.tables import ReadOptions
from surefoot.flow.values import Json
from surefoot.formats import limits
from surefoot.formats.errors import FormatError, TooLargeError, listed, record_too_large, setting
from surefoot.formats.table import Columns, PlacedRecord, Row, find_header, missing_header, same_name, table_records
from surefoot.formats.xlsx_archive import elements, open_archive
from surefoot.formats.xlsx_cells import CellReader, SharedTexts
from surefoot.formats.xlsx_merges import fill_merges, read_merges

_CORRUPT_FILE_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, ParseError, LookupError, ValueError)
_FORMAT_CHARACTERS = 255  # Excel's own limit
# The East Asian date and time formats are built in too, but openpyxl does not list them.
_BUILT_IN_FORMATS = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd") | dict(BUILTIN_FORMATS)


def read_xlsx(stream: BinaryIO, wanted: Columns, options: ReadOptions) -> Iterator[PlacedRecord]:
    try:
        with open_archive(stream) as archive, SpooledTemporaryFile(8 * MB) as text_file:
            workbook = _Workbook(archive, text_file)
            if found := _sheet_of_records(workbook, wanted.key, options.sheet):
                sheet, header = found
                merges = read_merges(archive, workbook.sheets[sheet])
                with closing(workbook.rows(sheet)) as rows:
                    yield from table_records(fill_merges(rows, merges, header.number), wanted, options, is_text=False)
    except FormatError:
        raise
    except _CORRUPT_FILE_ERRORS as error:
        cause = str(error)[:200]
        raise FormatError(f"it is damaged, or not an xlsx workbook ({cause}). Save it again as .xlsx") from None


class _Workbook:
    def __init__(self, archive: ZipFile, text_file: IO[bytes]) -> None:
        self._archive = archive
        path = dict(self._links("").values())["officeDocument"]
        links = self._links(path)
        parts = dict(links.values())
        self.sheets: dict[str, str] = {}
        self.hidden: list[str] = []
        epoch = WINDOWS_EPOCH
        for entry in self._entries(path, "sheet", "workbookPr"):
            if entry.get("date1904") in ("1", "true"):
                epoch = MAC_EPOCH
            for attribute, link in entry.items():
                if attribute.endswith("}id") and link and links[link][0] == "worksheet":
                    self.sheets[entry.attrib["name"]] = links[link][1]
                    if entry.get("state") in ("hidden", "veryHidden"):
                        self.hidden.append(entry.attrib["name"])
        texts = elements(archive, parts["sharedStrings"], "si") if "sharedStrings" in parts else ()
        number_formats = self._number_formats(parts["styles"]) if "styles" in parts else {}
        self._reader = CellReader(SharedTexts(texts, text_file), number_formats, epoch)

    def rows(self, sheet: str) -> Generator[Row, None, None]:
        number = 0
        for element in elements(self._archive, self.sheets[sheet], "row"):
            number = int(element.get("r") or number + 1)
            if not (row := Row(number, self._cells(element, number))).is_empty():
                yield row

    def _cells(self, row: Element, number: int) -> list[Json]:
        values: dict[int, Json] = {}
        column = characters = 0
        for cell in row.iterfind("c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) if letters else column + 1
            try:
                value = self._reader.value(cell)
            except FormatError as error:
                raise FormatError(f"row {number}, column {get_column_letter(column)}: {error}") from None
            characters += len(value) if isinstance(value, str) else 0
            if characters > limits.RECORD_BYTES:  # many cells can refer to one long text
                raise record_too_large(f"row {number}")
            if value != "":
                values[column] = value
        return [values.get(column, "") for column in range(1, max(values, default=0) + 1)]

    def _links(self, path: str) -> dict[str, tuple[str, str]]:
        """Returns the kind and path of each part that this one refers to, by id."""
        folder, name = posixpath.split(path)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._entries(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship")
        }

    def _number_formats(self, path: str) -> dict[int, str]:
        codes = dict(_BUILT_IN_FORMATS)
        styles: Iterable[Element] = ()
        for group in elements(self._archive, path, "numFmts", "cellXfs"):
            if group.tag == "cellXfs":
                styles = group
            else:
                for code in group:
                    codes[int(code.attrib["numFmtId"])] = code.attrib["formatCode"][:_FORMAT_CHARACTERS]
        return {number: codes.get(int(style.get("numFmtId", 0)), "") for number, style in enumerate(styles)}

    def _entries(self, path: str, *tags: str) -> list[Element]:
        entries = list(islice(elements(self._archive, path, *tags), limits.XLSX_PARTS + 1))
        if len(entries) > limits.XLSX_PARTS:
            raise TooLargeError(f"it has more than the limit of {limits.XLSX_PARTS:,} sheets and other parts")
        return entries


def _sheets_to_search(workbook: _Workbook, stated: str | None) -> list[str]:
    if stated is None:
        return [sheet for sheet in workbook.sheets if sheet not in workbook.hidden]
    if stated in workbook.sheets:
        return [stated]
    if alike := [sheet for sheet in workbook.sheets if same_name(sheet, stated)]:
        return alike
    cause = f"there is no sheet {listed([stated])}, which {setting('sheet')} names"
    raise FormatError(f"{cause}. The sheets are {listed([*workbook.sheets])}")


def _sheet_of_records(workbook: _Workbook, key: str | None, stated: str | None) -> tuple[str, Row] | None:
    """Returns the sheet's name and its header row."""
    searches = {}
    for sheet in _sheets_to_search(workbook, stated):
        with closing(workbook.rows(sheet)) as rows:
            searches[sheet] = find_header(rows, key)
    headers = {sheet: search.header for sheet, search in searches.items() if search.header}
    if len(headers) > 1:
        advice = f"State which, as in {setting('sheet', next(iter(headers)))}"
        raise FormatError(f"each of the sheets {listed([*headers])} could be the records. {advice}")
    if headers:
        return headers.popitem()
    unread = ""
    if workbook.hidden and stated is None:
        unread = f". Hidden sheets are not read: {listed(workbook.hidden)}. To read one, name it in {setting('sheet')}"
    widest = max(searches.values(), key=lambda search: len(search.widest_above.cells), default=None)
    if key is not None and widest and (widest.widest_above.cells or not unread):
        raise FormatError(f"{missing_header(widest, key)}{unread}")
    if unread:
        raise FormatError(f"no visible sheet holds records{unread}")
    return None

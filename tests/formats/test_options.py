import io
from datetime import date

import pytest

from surefoot.flow.tables import ReadOptions, WriteOptions
from surefoot.formats import Format, FormatError, read_records, read_text, write_records, write_text
from tests.formats.test_workbooks import saved, workbook

CSV = "id,city\n1,Köln\n"
CLEAN = [{"id": "1", "city": "Köln"}]
NUMBER = {"types": {"n": "number"}}


def read(content, format="csv", required=(), **options):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    found = read_records(stream, Format(format), "id", required=required, options=ReadOptions(**options))
    return [record for _, record in found]


def written(records, format="csv", **options):
    return b"".join(write_records(records, Format(format), None, WriteOptions(**options)))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV.encode("cp1252"), {"encoding": "Windows-1252"}),
        (CSV.encode("utf-16"), {"encoding": "utf-16"}),
        (("\ufeff" + CSV).encode("utf-16-be"), {"encoding": "utf-16-be"}),
        (CSV.encode("utf-8-sig"), {"encoding": "utf8"}),
        ('[{"id": "1", "city": "Köln"}]'.encode("utf-16"), {"encoding": "utf-16", "format": "json"}),
        ('{"id": "1", "city": "Köln"}'.encode("cp850"), {"encoding": "cp850", "format": "jsonl"}),
        (CSV.replace(",", "|"), {"delimiter": "|"}),
        (CSV.replace(",", "\t"), {"delimiter": "\\t"}),
        ("sep=|\n" + CSV.replace(",", "|"), {"delimiter": "|"}),
        (CSV + "\nTotal,1,2,3\n,\nEnd of report\n\n\n", {"skip_footer": 2}),
        ("id,x,city,x\n1,a,Köln,b\n", {"required": ["id", "city"]}),
    ],
)
def test_a_file_is_read_as_stated(content, options):
    assert read(content, **options) == CLEAN


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV.encode("cp1252"), {}, r"line 2: .*`encoding: cp1252` \(--encoding cp1252\)"),
        (CSV.encode("utf-16"), {}, "`encoding: utf-16`"),
        (CSV.encode("utf-16-be"), {}, "`encoding: utf-16-be`"),
        (CSV.encode("utf-16-le"), {"encoding": "utf-16"}, "no byte-order mark. Set `encoding: utf-16-le`"),
        (CSV.encode("utf-8-sig"), {"encoding": "cp1252"}, "not cp1252: it starts with the byte-order mark of UTF-8"),
        (CSV.encode("utf-16")[:-1], {"encoding": "utf-16"}, "line 2: the file is not utf-16"),
        (b"id\n" + b"1\n" * 600_000 + b"\x81\n2\n", {"encoding": "cp1252"}, "line 600002: the file is not cp1252"),
        (CSV.replace(",", "|"), {}, r'`delimiter: "\|"` \(--delimiter "\|"\)'),
        ("a;id;b\n", {"delimiter": ","}, '`delimiter: ";"`'),
        ("sep=;\n" + CSV, {"delimiter": ","}, "line 1 declares the delimiter ';'"),
        (CSV + "Printed today\nPage 1\n", {}, r"row 3: it has 1 cell.*`skip_footer: 2` \(--skip-footer 2\)"),
        (CSV + "Total,\nEnd\n", {"skip_footer": 1}, "row of totals. Set `skip_footer: 2`"),
        (CSV + ",17\n", {}, "row 3: the key `id` is missing.*`skip_footer: 1`"),
        (CSV, {"skip_footer": 2}, "the footer is missing"),
        ("id,x,x\n", {}, "repeats `x`.*`field_map`"),
        ("id,x,x\n", {"required": ["x"]}, "repeats `x`"),
        ("id,X,X\n", {"required": ["x"]}, "repeats `X`"),
        ("id,n\n1,2\n2,x\n", NUMBER, 'row 3, column `n`: "x" is not a number such as 1234.5$'),
        ("id,n\n1,2\nTotal,2 EUR\n", NUMBER, "row 3, column `n`.*`skip_footer: 1`"),
        ("id,n\n,EUR\n1,2\n", NUMBER, "row 2: the key `id` is missing$"),
        (CSV + "Summe,\n", {}, "`Summe` looks like a row of totals"),
        ("id,nn\n", NUMBER, "no column `n`, which `types` .* Did you mean `nn`"),
        ('[{"id": 1, "n": "x"}]', NUMBER | {"format": "json"}, "item 1, field `n`"),
        ('[{"id": 1}]', NUMBER | {"format": "json"}, "no record has `n`"),
        (CSV, {"sheet": "A"}, "`sheet` goes with xlsx, and this is CSV"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_names_the_option_that_would_cure_it(content, options, message):
    with pytest.raises(FormatError, match=message):
        read(content, **options)


def test_types_find_a_column_in_any_letter_case_and_apply_to_the_key():
    assert read("ID,N\n007,\n", types={"id": "number", "n": "number"}) == [{"id": 7, "N": None}]


def test_types_follow_a_path_in_json_and_pass_over_records_without_it():
    content = '[{"id": 1, "to": {"n": "1,5"}}, {"id": 2, "to": "n"}, {"id": 3, "to": {"n": 1.5}}]'
    found = read(content, "json", decimal=",", types={"to.n": "number"})
    assert [record["to"] for record in found] == [{"n": 1.5}, "n", {"n": 1.5}]


def test_a_sheet_is_picked_by_name_even_if_hidden():
    book = workbook(Jan=[["id"], ["a"]], Feb=[["id"], ["b"]], Old=[["id"], ["c"]])
    book["Old"].sheet_state = "hidden"
    content = saved(book).getvalue()
    assert read(content, "xlsx", sheet="feb") == [{"id": "b"}]
    assert read(content, "xlsx", sheet="Old") == [{"id": "c"}]
    with pytest.raises(FormatError, match=r"`sheet: Jan` \(--sheet Jan\)"):
        read(content, "xlsx")
    with pytest.raises(FormatError, match="The sheets are `Jan`, `Feb`, `Old`"):
        read(content, "xlsx", sheet="Mar")


def test_a_workbooks_own_numbers_and_dates_mix_with_text():
    rows = [["id", "n", "at"], [1, 1.234, date(2026, 1, 2)], [2, "1.234", "03.01.2026"], ["Sum", 5]]
    types = {"id": "text", "n": "number", "at": "%d.%m.%Y"}
    assert read(saved(workbook(A=rows)).getvalue(), "xlsx", decimal=",", skip_footer=1, types=types) == [
        {"id": "1", "n": 1.234, "at": "2026-01-02"},
        {"id": "2", "n": 1234, "at": "2026-01-03"},
    ]


def test_plain_text_is_read_in_its_encoding():
    assert read_text(io.BytesIO(CSV.encode("utf-16")), "utf-16") == CSV


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_table_is_written_as_stated(encoding):
    records = [{"city": "Köln; Süd", "phone": "+49 30 1234"}]
    expected = 'city;phone\r\n"Köln; Süd";+49 30 1234\r\n'.encode(encoding)
    assert written(records, encoding=encoding, delimiter=";", escape_formulas=False) == expected


@pytest.mark.parametrize(
    ("format", "encoding", "text", "message"),
    [
        ("csv", "cp1252", "Łódź?", r"row 3, column `a`: 'Ł' \(U\+0141\) cannot be written in cp1252"),
        ("csv", "shift_jis", "¥5", "'¥'"),
        ("jsonl", "ascii", "é", "item 2: 'é'"),
    ],
)
def test_a_character_that_the_encoding_lacks_is_refused(format, encoding, text, message):
    with pytest.raises(FormatError, match=message):
        written([{"a": "?"}, {"a": text}], format, encoding=encoding)
    with pytest.raises(FormatError, match="line 2"):
        write_text(f"?\n{text}", encoding)

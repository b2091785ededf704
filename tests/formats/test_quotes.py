import io
import time

import pytest

from surefoot.flow.tables import ReadOptions
from surefoot.formats import Format, FormatError, Quote, read_records, write_records


def read(text, quote=None):
    return [
        list(record.values())
        for _, record in read_records(io.BytesIO(text.encode()), Format.CSV, "id", options=ReadOptions(quote=quote))
    ]


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "table",
    [
        'id|size\na|"5 inch\nb|none\nc|6"',
        'id|size\na|"5 inch\n\nc|6"\nd|7',
        'size|id\n"5 inch|a\n6"|b',
        'id|size\na|"\nb|"',
        'id|w|h\na|"5 inch|1\nb|2|6"',
        'id|w|h\na|1|"5 inch\nb|6"|2',
        'id|size|note\na|"5 inch\nb|none|x\nc|6"',
        'id|w|h\na|"5 inch|6"',
        'id|size|w|h\na|"5 inch\nb|6"',
        'name|id|size\n"Best"|a|"5 inch\nAl|b|6"',
        'size|id|name\n"5 inch|a|Al\n6"|b|"Best"',
        'id\n"5 inch\n6"',
        'id|size\na|"5 inch" pipe',
        'id|size\na|"5 inch',
    ],
)
def test_quotes_that_could_be_data_are_refused_until_quote_says_so(table, separator, ending):
    text = table.replace("|", separator).replace("\n", ending)
    with pytest.raises(FormatError, match=r"^(line|row) 2: .*`quote: none` \(--quote none\)"):
        read(text)
    header, *rows = (line.split("|") for line in table.split("\n") if line)
    assert read(text, Quote.NONE) == [row + [""] * (len(header) - len(row)) for row in rows]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('id,a\n1,"two\nlines"', ["1", "two\nlines"]),
        ('id\ta\tb\n1\t"two\nlines"\tx', ["1", "two\nlines", "x"]),
        ('id\ta\n1\t"a\tb"', ["1", "a\tb"]),
        ('id\ta\n1\t"a\tb\nc"', ["1", "a\tb\nc"]),
        ('id,a\n1,"Elm St 5\nAustin, TX"', ["1", "Elm St 5\nAustin, TX"]),
        ('id,a\n1,"Hello\nDear Bo,\nyes, thanks"', ["1", "Hello\nDear Bo,\nyes, thanks"]),
        ('id,a\n1,"sizes\n5"",6"""', ["1", 'sizes\n5",6"']),
        ('id,a,b\n1,"1,5\n2",x', ["1", "1,5\n2", "x"]),
        ('id,a,b\n1,"Bo, Jr"', ["1", "Bo, Jr", ""]),
        ('"id","a"\n"1","x\ny,z"', ["1", "x\ny,z"]),
        ('id\tn\ta\tb\n"a""b"\t-1.5\t"x\ny\tz"\t"c"', ['a"b', "-1.5", "x\ny\tz", "c"]),
        ('id,a,b\n1,5",6"', ["1", '5"', '6"']),
    ],
)
def test_ordinary_quoting_is_read_without_an_option(text, row):
    assert read(text) == [row]


@pytest.mark.parametrize(
    "text",
    ['id,size\na,"5 inch,\nb,6",\n', 'id,size,,\na,"5 inch\nb,6"\n', 'name,id,size\n"Bo, Jr",a,"5 inch\nAl,b,6"\n'],
    ids=["padded rows", "padded header", "beside a quoted cell"],
)
def test_inch_marks_are_doubted_in_an_untidy_file_too(text):
    with pytest.raises(FormatError, match=r"line 2: .* closes in line 3"):
        read(text)


def test_a_doubt_names_the_lines_of_the_file_and_quote_double_settles_it():
    text = 'sep=,\nid,a\n1,"x\ny"\n2,"x\ny,z"\n'
    with pytest.raises(FormatError, match=r"line 5: .* closes in line 6.*`quote: double`"):
        read(text)
    assert read(text, Quote.DOUBLE) == [["1", "x\ny"], ["2", "x\ny,z"]]


@pytest.mark.parametrize(("format", "separator"), [(Format.CSV, ","), (Format.TSV, "\t")])
def test_a_row_that_would_be_doubted_is_written_so_that_it_is_not(format, separator):
    rows = [["1", f"x\ny{separator}z"], [f"2{separator}x\ny", "z"]]
    assert read(b"".join(write_records([{"id": id, "a": a} for id, a in rows], format)).decode()) == rows


def test_the_cost_of_a_row_grows_no_faster_than_its_width():
    def seconds(width, rows):
        records = [{f"c{n}": "a,b" for n in range(width)}] * rows
        began = time.thread_time()
        list(write_records(records, Format.CSV))
        return time.thread_time() - began

    assert seconds(16_000, 2) < 8 * seconds(100, 320)

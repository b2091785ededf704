import re

import pytest

import surefoot
from surefoot.flow.expressions import compile_template
from surefoot.flow.search import Term, search_of
from surefoot.formats import Format, write_records
from tests.support.exports import stored

pytestmark = pytest.mark.both_engines
RECORDS = [
    {"id": "a", "total": 9, "zip": "02134", "name": "Jo Ng", "to": {"city": "Oslo"}, "paid": True, "note": "50%"},
    {"id": "b", "total": "10", "zip": "2134", "name": "O'Neil", "to": {}, "paid": False, "note": ""},
    {"id": "c", "total": 10.0, "name": "nul\0", 'odd "name"': "x", "big": 9007199254740993, "note": None},
]
SEARCHES = {
    "": "abc",
    "total:>9": "bc",
    "total:=10": "bc",
    "total:<=9": "a",
    "zip:=2134": "b",
    "zip:!=2134": "ac",
    "zip:-=2134": "ac",
    "zip:<3": "",
    "name:>K": "bc",
    'name:="Jo Ng"': "a",
    "name:O'Ne": "b",
    "name:-N": "c",
    "note:%": "a",
    "note:_": "",
    "note:=": "bc",
    "to:!=": "a",
    "to.city:=Oslo": "a",
    "paid:=false": "b",
    "big:>9007199254740992": "c",
    """'odd "name"':=x""": "c",
    "(id:=a id:=c) total:>9": "c",
}


async def test_a_search_finds_the_records_that_match(client, load):
    await load(RECORDS)
    assert {search: "".join(await client.records.page("orders", search)) for search in SEARCHES} == SEARCHES
    for bad in ("status", "(a:=1", 'a:="x', "()", "a:=1)"):
        with pytest.raises(surefoot.BadInputError, match="search"):
            await client.records.page("orders", bad)


def test_a_value_is_never_search_syntax():
    pieces = compile_template("name:={{ x }} b:{{ y }}").pieces({"x": 'a" (b:=1', "y": "=1"})
    assert search_of(pieces) == [[Term("name", "=", 'a" (b:=1')], [Term("b", "", "=1")]]


async def test_an_import_merges_and_is_all_or_nothing(client, load, tmp_path):
    await load([{"id": 7, "status": "sent"}])
    (file := tmp_path / "orders.csv").write_bytes(b"\xef\xbb\xbfID;zip\r\n7;01\r\n;\r\n8;02\r\n")
    assert await client.records.load("orders", file) == {"created": 1, "updated": 1}
    for last, said in (
        ("9,", "row 1002: the key `id` is repeated. 9 is also in row 11"),
        (",x", "row 1002: .* missing"),
    ):
        file.write_text("id,zip\n" + "".join(f"{n},x\n" for n in range(1_000)) + last)
        with pytest.raises(surefoot.BadInputError, match=said):
            await client.records.load("orders", file)
    assert await stored(client) == {"7": "sent", "8": None}
    assert await stored(client, "zip") == {"7": "01", "8": "02"}


@pytest.fixture
def settings(settings, tmp_path):
    (tmp_path / "files").mkdir()
    return settings.model_copy(update={"files_dir": tmp_path / "files"})


async def test_the_step_imports_items_or_a_file_under_its_folder(run, client, settings, tmp_path):
    for folder in (settings.files_dir, tmp_path):
        (folder / "in.csv").write_text("id,status\nb,new")
    (settings.files_dir / "link.csv").symlink_to(tmp_path / "in.csv")
    report = await run("""
        steps:
          items: {type: import, collection: orders, items: [{no: a, at: {s: old}}], field_map: {id: no, status: at.s}}
          file: {type: import, collection: orders, file: in.csv}
          up: {type: import, collection: orders, file: ../in.csv, on_error: continue}
          link: {type: import, collection: orders, file: link.csv, on_error: continue}
          bad: {type: import, collection: orders, items: [{id: c}, 1], on_error: continue}
        """)
    codes = [step.error and step.error["errorCode"] for step in report.steps.values()]
    assert codes == [None, None, "CONFIG_ERROR", "CONFIG_ERROR", "PARSE_ERROR"]
    assert await stored(client) == {"a": "old", "b": "new"}


async def test_a_field_map_that_names_what_the_source_lacks_is_refused(run, load, client, settings):
    await load([{"id": "a", "status": "old"}])
    for kind in Format:
        content = b"".join(write_records([{"ref": "a", "Order State": "new"}], kind))
        (settings.files_dir / f"in.{kind}").write_bytes(content)
    sources = [f"file: in.{kind}" for kind in Format]
    sources += ["items: [{ref: a, Order State: new}]", 'content: "ref,Order State"']
    step = "{type: import, collection: orders, field_map: {id: ref, status: Order Status}, on_error: continue"
    report = await run("steps: {" + ", ".join(f"s{n}: {step}, {one}}}" for n, one in enumerate(sources)) + "}")
    assert len(report.steps) == 7
    for step in report.steps.values():
        assert re.search("`Order Status`.*Did you mean `Order State`", str(step.error))
    assert await stored(client) == {"a": "old"}


async def test_a_field_map_needs_each_field_in_one_record_only(run, load, client):
    await load([{"id": "a", "status": "old"}])
    report = await run("""
        steps:
          none: {type: import, collection: orders, items: [], field_map: {id: ref, status: at.state}}
          some: {type: import, collection: orders, items: [{ref: a}, {ref: b, at: {state: new}}],
                 field_map: {id: ref, status: at.state}}
          case: {type: import, collection: orders, content: "REF,STATE\\nc,new", field_map: {id: ref, status: state}}
          path: {type: import, collection: orders, items: [{ref: d, at: {state: new}}], on_error: continue,
                 field_map: {id: ref, status: at.stat}}
          key: {type: import, collection: orders, items: [{ref: e}], field_map: {id: reff}, on_error: continue}
        """)
    assert await stored(client) == {"a": "old", "b": "new", "c": "new"}
    assert "no record has `at.stat`, which `field_map` names. Did you mean `at.state`?" in str(report.steps["path"])
    assert "there is no `reff`. Did you mean `ref`?" in str(report.steps["key"])


async def test_a_field_map_path_that_meets_null_or_a_short_list_is_no_mistake(run, client):
    report = await run("""
        steps:
          one: {type: import, collection: orders, items: [{ref: a, state: new, ship: null, tags: []}],
                field_map: {id: ref, status: state, city: ship.city, tag: "tags[0].name"}}
        """)
    assert report.error is None
    assert await stored(client) == {"a": "new"}


async def test_the_step_and_the_client_take_quote(run, client, settings):
    (file := settings.files_dir / "in.tsv").write_text('id\tstatus\na\t"5 inch\nb\t6"\n')
    flow = "steps: {parts: {type: import, collection: orders, file: in.tsv, %s}}"
    assert (await run(flow % "")).error["errorCode"] == "PARSE_ERROR"
    assert await stored(client) == {}
    await client.records.load("orders", file, quote="double")
    assert await stored(client) == {"a": "5 inch\nb\t6"}
    await run(flow % "quote: none")
    assert await stored(client) == {"a": '"5 inch', "b": '6"'}
    with pytest.raises(surefoot.BadInputError, match="Choose from double, none"):
        await client.records.load("orders", file, quote="single")
    with pytest.raises(surefoot.FlowError, match="`quote` goes with CSV or TSV"):
        await run(flow % "quote: none, format: json")


async def test_a_header_in_another_letter_case_updates_the_fields_that_are_there(client, load, tmp_path):
    await load([{"id": "a", "status": "new"}])
    (file := tmp_path / "more.csv").write_text("ID,Status,Note\na,sent,x\nb,new,y\n")
    await client.records.load("orders", file)
    assert list((await client.records.page("orders")).values()) == [
        {"id": "a", "status": "sent", "Note": "x"},
        {"id": "b", "status": "new", "Note": "y"},
    ]


async def test_typed_columns_are_searched_as_numbers_and_times(client, tmp_path):
    rows = "id|total|at\nä|1.234,50|01.02.2026 00:30+0100\nb|999,5|31.01.2026 23:45+0000\nc||\nEnde\n"
    (file := tmp_path / "in.csv").write_text(rows, "cp1252")
    types = {"total": "number", "at": "%d.%m.%Y %H:%M%z"}
    await client.records.load("orders", file, encoding="cp1252", delimiter="|", skip_footer=1, decimal=",", types=types)
    searches = {
        "total:>1000": "ä",
        "total:<1000": "b",
        "total:=1234.5": "ä",
        "total:=": "c",
        "at:>2026-01-31T23:40": "b",
    }
    assert {search: "".join(await client.records.page("orders", search)) for search in searches} == searches
    with pytest.raises(surefoot.BadInputError, match=r"`encoding` \(--encoding\): `hex` is not a text encoding"):
        await client.records.load("orders", file, encoding="hex")


async def test_text_in_content_is_not_decoded_again(run, client):
    await run('steps: {a: {type: import, collection: orders, content: "id,status\\na,grün", encoding: cp1252}}')
    assert await stored(client) == {"a": "grün"}

import pytest

import surefoot
from surefoot.flow.expressions import compile_template
from surefoot.flow.search import Term, search_of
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


async def test_search(client, load):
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
    assert (await stored(client), await stored(client, "zip")) == ({"7": "sent", "8": None}, {"7": "01", "8": "02"})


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
    assert (codes, await stored(client)) == (
        [None, None, "CONFIG_ERROR", "CONFIG_ERROR", "PARSE_ERROR"],
        {"a": "old", "b": "new"},
    )


async def test_a_header_in_another_letter_case_updates_the_fields_that_are_there(client, load, tmp_path):
    await load([{"id": "a", "status": "new"}])
    (file := tmp_path / "more.csv").write_text("ID,Status,Note\na,sent,x\nb,new,y\n")
    await client.records.load("orders", file)
    assert list((await client.records.page("orders")).values()) == [
        {"id": "a", "status": "sent", "Note": "x"},
        {"id": "b", "status": "new", "Note": "y"},
    ]

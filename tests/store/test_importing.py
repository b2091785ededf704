"""Imports that are too large for one transaction."""

import time

import pytest
from sqlalchemy import func, select

from surefoot.dispatch.sweeper import sweep_imports
from surefoot.exceptions import UnavailableError
from surefoot.formats import FormatError
from surefoot.store import importing, records, staging
from surefoot.store.importing import Import
from surefoot.store.tables.of_staging import staged_batches, staged_imports, staged_keys

pytestmark = pytest.mark.both_engines


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(importing, "BATCH_RECORDS", 2)


def rows(keys, **fields):
    return [(f"line {n}", {"id": key, **fields}) for n, key in enumerate(keys, 1)]


async def load(database, keys, **fields):
    job = Import(database, "c", "id")
    await job.load(rows(keys, **fields))
    return await database.write(job.finish)


async def stored(database):
    return await database.read(records.page, "c", [], None, 100)


async def staged_rows(database):
    counts = [select(func.count()).select_from(table) for table in (staged_imports, staged_batches, staged_keys)]
    return await database.read(lambda connection: sum(map(connection.scalar, counts)))


class Crash(BaseException):
    pass


async def crash():
    raise Crash


@pytest.fixture
async def half_merged(database):
    job = Import(database, "c", "id", work="w", on_commit=lambda _: {"cursor": 5})
    job.merge = crash
    with pytest.raises(Crash):
        await job.load(rows("abcde", v=1))
    await database.write(records.merge_staged, "c")


@pytest.mark.parametrize("keys", ["", "b", "ba", "bac", "dcba"])
async def test_an_import_is_counted_and_leaves_nothing_staged(database, keys):
    await load(database, "b")
    assert await load(database, keys) == {"created": len(keys.replace("b", "")), "updated": keys.count("b")}
    assert await staged_rows(database) == 0


async def test_a_key_repeated_in_a_later_batch_refuses_the_whole_import(database):
    with pytest.raises(FormatError, match=r"line 5: the key `id` is repeated. b is also in line 2"):
        await load(database, "abcdb")
    assert await stored(database) == {}
    assert await staged_rows(database) == 0


async def test_others_write_while_rows_are_staged_and_see_none_of_them(database):
    async def meanwhile():
        await load(database, "z")
        assert list(await stored(database)) == ["z"]

    await Import(database, "c", "id", before_commit=meanwhile).load(rows("abc"))
    assert "".join(await stored(database)) == "abcz"


async def test_a_search_finishes_a_merge_that_a_crash_cut_short(database, half_merged):
    assert "".join(await stored(database)) == "abcde"


async def test_a_count_finishes_the_merge(database, half_merged):
    assert await database.read(records.count_by_collection) == {"c": 5}


async def test_the_sweeper_finishes_the_merge(database, half_merged):
    await sweep_imports(database, 0)
    assert not await database.read(staging.is_merging, "c")


@pytest.mark.parametrize("keys", ["e", "cde"])
async def test_a_later_import_is_not_undone_by_the_merge_or_by_a_repeat(database, half_merged, keys):
    await load(database, keys, v=2)
    repeat = Import(database, "c", "id", work="w")
    assert await database.read(repeat.find_committed)
    await repeat.merge()
    assert await database.write(repeat.finish) == {"created": 5, "updated": 0}
    assert repeat.note == {"cursor": 5}
    assert (await stored(database))["e"]["v"] == 2


@pytest.mark.parametrize(("idle", "is_kept"), [(60, True), (4000, False)])
async def test_abandoned_rows_are_swept(database, idle, is_kept):
    with pytest.raises(Crash):
        await Import(database, "c", "id", before_commit=crash).load(rows("abc"))
    idled = staged_imports.update().values(touched_at=time.time() - idle)
    await database.write(lambda connection: connection.execute(idled))
    await sweep_imports(database, 0)
    assert bool(await staged_rows(database)) is is_kept
    assert await stored(database) == {}


async def test_an_export_lists_a_half_merged_import_whole(run, api, half_merged):
    await run("steps: {push: {type: export, collection: c, request: {url: API/c, json: '{{ record }}'}}}")
    assert api.hits("/c") == 5


async def test_a_step_whose_attempt_is_lost_after_the_commit_does_not_import_again(run, database, monkeypatch):
    merge = Import.merge

    async def lose_attempt(_):
        monkeypatch.setattr(Import, "merge", merge)
        await load(database, "c", v=2)
        raise UnavailableError("The worker lost its database")

    monkeypatch.setattr(Import, "merge", lose_attempt)
    items = [record for _, record in rows("abc", v=1)]
    report = await run("steps: {load: {type: import, collection: c, items: '{{ input.items }}'}}", items=items)
    assert report.steps["load"].output == {"created": 3, "updated": 0}
    assert (await stored(database))["c"]["v"] == 2

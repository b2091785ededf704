import contextlib
import sqlite3

FLOW = """
    connections: {shop: {type: sql, url: "URL"}}
    steps:
      pull: {type: import, collection: people, connection: shop, query: "select `id` from people"}
      add: {type: sql, connection: shop, query: "insert into people values (:id) returning id", params: {id: 2}}
"""


async def test_a_drill_answers_from_fixtures_and_loses_the_commit(drill):
    calls = [
        {"step": "pull", "reply": {"body": [{"id": 1}]}},
        {"step": "add", "sent": {"params.id": 2}, "reply": "drop"},
    ]
    async with drill(FLOW.replace("URL", "{{ secrets.SHOP }}"), calls) as drilled:
        played = await drilled.play()
    assert played.report.steps["pull"].output["created"] == 1
    assert played.report.error["outcome"] == "unknown"
    assert played.requests == {"pull": 1, "add": 1}


async def test_a_recording_plays_without_the_database(record, tmp_path):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "shop.db")) as shop:
        shop.executescript("create table people (id); insert into people values (1)")
    report, drill = await record(FLOW.replace("URL", f"sqlite:///{file}"))
    file.unlink()
    async with drill:
        played = await drill.play()
    assert played.report.steps["pull"].output == report.steps["pull"].output
    assert played.report.steps["add"].output == {"rows": [{"id": 2}], "rowCount": 1}

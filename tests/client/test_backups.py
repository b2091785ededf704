import contextlib
import itertools
import json
import sqlite3
import zipfile
from pathlib import Path

import pytest
from pydantic import SecretStr

import surefoot
from surefoot.client import backups
from surefoot.store import follow_ups, jobs
from surefoot.store.events import alerts
from tests.support.api import Gate, reply
from tests.support.exports import by_id, export, orders, sent
from tests.support.waiting import until

SECRET = "tok-1234567890"
OTHER_KEY = "A" * 43 + "="
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


async def keep(settings, value):
    async with surefoot.Client(settings=settings) as client:
        await client.secrets.set("TOKEN", SECRET)
        await client.flows.deploy({"name": "test", "steps": {"a": {"type": "set", "value": 1}}})
        await client.values.set("test", "v", [value, SECRET])


async def kept(settings, home=None):
    async with surefoot.Client(settings=settings.model_copy(update={"home": home or settings.home})) as client:
        return (await client.values.get("test", "v"))[0]


@pytest.fixture
async def archive(settings, schema, tmp_path):
    await keep(settings, "then")
    await backups.back_up(settings, file := tmp_path / "backup.zip")
    await keep(settings, "now")
    return file


@pytest.fixture
def elsewhere(tmp_path):
    return surefoot.Settings(home=tmp_path / "elsewhere")


def rewrite(file, **manifest):
    with zipfile.ZipFile(file) as old:
        contents = {name: old.read(name) for name in old.namelist()}
    contents["surefoot-backup.json"] = json.dumps(json.loads(contents["surefoot-backup.json"]) | manifest)
    with zipfile.ZipFile(file, "w") as new:
        for name, content in contents.items():
            new.writestr(name, content)


def flip_a_byte(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0xFF
    file.write_bytes(data)


@on_sqlite
async def test_a_restore_over_data_keeps_that_as_a_home_of_its_own(archive, settings):
    with pytest.raises(surefoot.RefusedError, match="--replace"):
        await backups.restore(settings, archive)
    done = await backups.restore(settings, archive, replace=True)
    assert await kept(settings) == "then"
    assert await kept(settings, Path(done.replaced)) == "now"
    assert archive.stat().st_mode & 0o777 == 0o600


@on_sqlite
async def test_a_bad_archive_is_refused_and_changes_nothing(archive, settings):
    whole = archive.read_bytes()
    for spoil, refusal in (
        (lambda: archive.write_bytes(whole[:-100]), "damaged"),
        (lambda: flip_a_byte(archive), "damaged"),
        (lambda: zipfile.ZipFile(archive, "w").close(), "not made by"),
        (lambda: rewrite(archive, format=2, files=None), "newer"),
        (lambda: rewrite(archive, schema="9999"), "newer"),
        (archive.unlink, "there is no"),
    ):
        archive.write_bytes(whole)
        spoil()
        with pytest.raises(surefoot.SurefootError, match=refusal):
            await backups.restore(settings, archive, replace=True)
    assert await kept(settings) == "now"
    assert not list(settings.home.glob("*restore*"))


@on_sqlite
async def test_other_refusals(archive, settings, elsewhere, database):
    postgresql = settings.model_copy(update={"database_url": SecretStr("postgresql://127.0.0.1/none")})
    for refused, refusal in (
        (backups.restore(settings, archive, replace=True), "in use"),
        (backups.restore(postgresql, archive), "--in-place"),
        (backups.back_up(postgresql, archive), "pg_dump"),
        (backups.back_up(settings, archive), "exists"),
        (backups.back_up(elsewhere, archive), "no database"),
    ):
        with pytest.raises(surefoot.RefusedError, match=refusal):
            await refused


@on_sqlite
async def test_a_backup_without_its_key_needs_the_key_of_its_time(archive, settings, elsewhere, tmp_path):
    assert not (await backups.back_up(settings, archive, with_key=False, replace=True)).has_key
    async with surefoot.Client(settings=settings) as client:
        old_key = Path((await client.secrets.rotate_key()).old_key_file)
    for target, key_file in (
        (elsewhere, None),
        (elsewhere, settings.home / "encryption.key"),
        (surefoot.Settings(home=elsewhere.home, encryption_key=OTHER_KEY), None),
    ):
        with pytest.raises(surefoot.BadInputError, match="nothing was restored"):
            await backups.restore(target, archive, key_file=key_file)
    await backups.restore(elsewhere, archive, key_file=old_key)
    assert await kept(elsewhere) == "now"
    await backups.restore(settings, archive, replace=True)
    assert await kept(settings) == "now"


@on_sqlite
async def test_a_restore_that_dies_at_any_rename_leaves_the_old_data_or_the_new(archive, settings, monkeypatch):
    rename, found = Path.rename, []
    for fatal in range(6):
        await keep(settings, "now")

        def dying(path, target, calls=itertools.count(), fatal=fatal):  # noqa: B008
            return rename(path, target) if next(calls) != fatal else 1 / 0

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", dying)
            with pytest.raises(ZeroDivisionError):
                await backups.restore(settings, archive, replace=True)
        found.append(await kept(settings))
    assert found == ["now", *["then"] * 5]
    assert [await kept(settings, home) for home in settings.home.glob("before-restore-*")] == ["now"] * 5


@on_sqlite
async def test_the_local_servers_state_comes_back_as_it_was_while_it_was_open(archive, settings, elsewhere):
    with contextlib.closing(sqlite3.connect(settings.folder("temporal") / "temporal.db")) as live:
        live.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 7")
        await backups.back_up(settings, archive, replace=True)
    await backups.restore(elsewhere, archive)
    with contextlib.closing(sqlite3.connect(elsewhere.home / "temporal" / "temporal.db")) as restored:
        assert restored.execute("SELECT * FROM t").fetchall() == [(7,)]


IN_FLIGHT = """
    steps:
      a: {type: http, method: POST, url: API/a, undo: {type: http, method: POST, url: API/undo}}
      b: {type: http, method: POST, url: API/b}
      c: {type: http, method: POST, url: API/c}
    on_failure: {tell: {type: http, method: POST, url: API/failed}}
    """


@pytest.mark.both_engines
async def test_a_run_in_flight_sends_nothing_more_until_a_person_says_so(client, settings, start, temporal, api):
    api.script("/b", gate := Gate())
    run_id = await start(IN_FLIGHT)
    await until(lambda: api.hits("/b"))
    assert (await backups.restore_in_place(settings)).stopped.ended_runs == 1
    gate.open()
    handle = temporal.client.get_workflow_handle(run_id)

    async def has_closed():
        return (await handle.describe()).close_time

    await until(has_closed)
    assert [request.path for request in api.log] == ["/a", "/b"]
    assert (await client.get(run_id)).error["errorCode"] == "RESTORED"
    with pytest.raises(surefoot.RefusedError, match="may have gone on"):
        await client.resume(run_id, assume_done=True)
    await client.wait(await client.resume(run_id, resend=True))
    assert [request.path for request in api.log] == ["/a", "/b", "/c"]


async def test_the_sweeper_closes_the_workflow_of_a_run_that_waited(client, settings, start, temporal, sweep):
    handle = temporal.client.get_workflow_handle(await start("steps: {ask: {type: approval}}"))
    await until(client.waits.list)
    await backups.restore_in_place(settings)

    async def is_closed():
        await sweep()
        return (await handle.describe()).close_time

    await until(is_closed)
    assert await client.waits.list() == []


@pytest.mark.both_engines
async def test_nothing_that_was_due_is_sent_unasked(client, settings, database, deploy, run, load, web, sweep, api):
    triggers = {"hook": "{webhook: {public: true, while_paused: hold}}", "alert": "{events: [errors_queued]}"}
    for name, trigger in triggers.items():
        await deploy(f"name: {name}\ntrigger: {trigger}\nsteps: {{a: {{type: http, method: POST, url: API/a}}}}")
        await client.flows.pause(name)
    await web.post("/hooks/hook", json={})
    await load(orders("a", "b"))
    api.script("/orders", by_id(a=503, b=reply(429, headers={"Retry-After": "3600"})))
    await run(export(request="retry: {statuses: [503], max_attempts: 1},", connection="concurrency: 1,"))
    job = {"kind": "resume", "title": "", "options": {}, "task_queue": settings.task_queue}
    await database.write(jobs.create, [jobs.Item("x")], id="job", request="r", **job)

    stopped = (await backups.restore_in_place(settings)).stopped
    assert stopped.paused_flows == ["alert", "hook", "test"]
    assert (stopped.ended_runs, stopped.stopped_retries, stopped.parked_records, stopped.dropped_events) == (1, 1, 1, 1)
    assert await database.read(jobs.unfinished) == []
    assert await database.read(follow_ups.next_due, "test") is None
    assert "test is paused" in [item.title for item in (await client.inbox.get()).items]
    assert (await client.flows.enable("hook")).held_deliveries == 0
    await client.flows.enable("alert")
    assert await database.read(alerts.next_due, "alert") is None
    with pytest.raises(surefoot.RefusedError, match="deferred 1 record"):
        await client.flows.enable("test")
    await sweep()
    assert api.hits("/a") == 0

    api.script("/orders", 200)
    await client.connections.reset("vendor")
    await client.flows.enable("test", resend=True)
    await until(lambda: sent(api) == {"a": 1, "b": 2})

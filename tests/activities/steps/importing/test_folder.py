import asyncio

import pytest

from surefoot.activities.net.file_servers.transfers import FileServers
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.store.importing import Import
from tests.support.file_servers import FileServer, serve_files
from tests.support.flows import flow_data

MOVING = "file: in/*.csv, move_to: in/done"


@pytest.fixture
def settings(settings, tmp_path):
    return settings.model_copy(update={"files_dir": tmp_path / "served"})


@pytest.fixture
async def server(request, settings):
    if (kind := getattr(request, "param", "local")) == "local":
        yield FileServer(kind, settings.files_dir, "")
        return
    async with serve_files(kind, settings.files_dir) as server:
        yield server


def flow(server, keys):
    keys += "" if "stable_for" in keys or "[1]" in keys else ", stable_for: 1ms"
    if server.kind == "local":
        return f"steps: {{it: {{type: import, collection: stock, retry: FAST, {keys}}}}}"
    step = f"{{type: import, collection: stock, connection: files, retry: FAST, {keys}}}"
    return f"connections: {{files: {server.connection()}}}\nsteps: {{it: {step}}}"


@pytest.fixture
def take(run, server):
    for name in ("b", "a"):
        server.put(f"in/{name}.csv", f"id,from\n1,{name}\n".encode())

    async def take(keys=MOVING):
        return (await run(flow(server, keys))).steps["it"]

    return take


@pytest.fixture
def source(client):
    """The file that wrote the record last."""

    async def source():
        return (await client.records.page("stock", ""))["1"]["from"]

    return source


def after_call(monkeypatch, owner, name, action):
    """Runs `action` once, when the method has first returned."""
    real = getattr(owner, name)

    async def method(*arguments):
        monkeypatch.setattr(owner, name, real)
        result = await real(*arguments)
        action()
        return result

    monkeypatch.setattr(owner, name, method)


def break_off():
    raise StepError(Code.NETWORK_ERROR, "broke off", recourse=Recourse.TRANSIENT)


@pytest.mark.parametrize("server", ["ftp", "sftp", "s3"], indirect=True)
async def test_files_are_imported_once_in_order_though_a_move_breaks_off(take, server, source):
    server.faults["lose_delete" if server.kind == "s3" else "lose_rename"] = 1
    output = (await take()).output
    assert output == {"created": 1, "updated": 1, "files": ["in/a.csv", "in/b.csv"], "left": [], "skipped": []}
    assert sorted(server.files()) == ["in/done/a.csv", "in/done/b.csv"]
    assert await source() == "b"


async def test_without_move_to_only_new_content_is_imported(take, server):
    await take("file: in/*.csv")
    server.put("in/a.csv", b"id,from\n1,again\n")
    server.put("in/b.csv", b"id,from\n1,b\n")
    assert (await take("file: in/*.csv")).output["files"] == ["in/a.csv"]


async def test_a_name_that_comes_again_replaces_nothing_in_the_archive(take, server):
    await take()
    server.put("in/a.csv", b"id,from\n1,again\n")
    server.put("in/b.csv", b"id,from\n1,b\n")
    output = (await take()).output
    assert output["files"] == ["in/a.csv"]
    assert output["skipped"] == ["in/b.csv"]
    assert [path.startswith("in/done/") for path in server.files()] == [True] * 4


@pytest.mark.parametrize("call", ["list", "download"])
async def test_a_growing_file_is_left_with_those_after_it(take, server, monkeypatch, call):
    after_call(monkeypatch, FileServers, call, lambda: server.put("in/a.csv", b"id,from\n1,a\n2,a\n"))
    output = (await take()).output
    assert output["files"] == []
    assert output["left"] == ["in/a.csv", "in/b.csv"]


async def test_a_file_that_grows_after_its_import_is_not_moved(take, server, monkeypatch):
    after_call(monkeypatch, FileServers, "stat", lambda: server.put("in/a.csv", b"id,from\n1,a\n2,a\n"))
    await take()
    assert sorted(server.files()) == ["in/a.csv", "in/b.csv"]


async def test_a_bad_file_stops_the_files_after_it(take, server, source):
    server.put("in/ab.csv", b"id,from\n1,bad\n,bad\n")
    assert (await take()).error["message"].startswith("in/ab.csv: ")
    assert await source() == "a"
    assert sorted(server.files()) == ["in/ab.csv", "in/b.csv", "in/done/a.csv"]


async def test_a_large_file_that_was_committed_is_counted_and_not_imported_again(take, server, monkeypatch):
    server.put("in/a.csv", ("id,from\n" + "".join(f"{n},a\n" for n in range(1_001))).encode())
    after_call(monkeypatch, Import, "merge", break_off)
    output = (await take()).output
    assert output["created"] == 1_001
    assert output["updated"] == 1


@pytest.mark.both_engines
async def test_two_runs_at_once_import_each_file_once(take):
    steps = await asyncio.gather(take(), take())
    assert sorted(step.output["files"] for step in steps) == [[], ["in/a.csv", "in/b.csv"]]


@pytest.mark.parametrize("name", ["[1].csv", "?.csv"])
async def test_a_name_that_looks_like_a_pattern_is_still_one_file(take, server, name):
    server.put(f"in/{name}", b"id\n7\n")
    assert (await take(f"file: 'in/{name}'")).output == {"created": 1, "updated": 0}


@pytest.mark.parametrize("keys", ["file: in/*.csv, move_to: ./in/", "file: absent/*.csv", "file: ../*.csv"])
async def test_a_wrong_folder_is_refused(take, keys):
    assert (await take(keys)).error["errorCode"] == "CONFIG_ERROR"


async def test_a_dry_run_moves_and_remembers_nothing(take, client, server):
    report = await client.run(flow_data(flow(server, MOVING), ""), dry_run=True)
    assert len(report.would_send) == 2
    assert (await take()).output["files"] == ["in/a.csv", "in/b.csv"]

import pytest

from tests.support.file_servers import serve_files

every_kind = pytest.mark.parametrize("server", ["ftps", "sftp", "s3"], indirect=True)
MOVE = "type: move, path: in/a.csv, to: done/2026/"


@pytest.fixture
async def server(request, tmp_path):
    async with serve_files(getattr(request, "param", "ftp"), tmp_path / "served") as server:
        server.put("in/a.csv", b"one")
        yield server


@pytest.fixture
def step(run, server):
    async def step(keys, **input):
        flow = (
            f"connections: {{files: {server.connection()}}}\nsteps: {{it: {{connection: files, retry: FAST, {keys}}}}}"
        )
        return (await run(flow, **input)).steps["it"]

    return step


@every_kind
async def test_a_listing_has_only_the_finished_files_that_match(step, server):
    for name in ("in/ B; ü.csv", "in/c.txt", "in/sub.csv/d.csv", "in/.e.csv"):
        server.put(name, b"")
    files = (await step("type: list_files, path: in/*.csv")).output["files"]
    assert [(file["path"], file["size"]) for file in files] == [("in/ B; ü.csv", 0), ("in/a.csv", 3)]
    assert files[0]["modifiedAt"].endswith("Z")


async def test_a_server_without_mlsd_gives_the_same_listing(step, server):
    server.put("in/sub/b.csv", b"")
    usual = await step("type: list_files, path: in/")
    server.faults["no_mlsd"] = 1
    assert (await step("type: list_files, path: in/")).output == usual.output


@pytest.mark.parametrize(
    ("server", "path"), [("ftp", "absent/*"), ("sftp", "absent/*"), ("s3", "in")], indirect=["server"]
)
async def test_a_wrong_folder_is_not_an_empty_list(step, path):
    assert (await step(f"type: list_files, path: {path}")).error["errorCode"] == "CONFIG_ERROR"


@every_kind
async def test_a_move_whose_reply_is_lost_is_made_once(step, server):
    server.faults["mute_rename"] = 1
    assert (await step(MOVE)).output == {"path": "done/2026/a.csv"}
    assert server.files() == {"done/2026/a.csv": b"one"}
    assert server.renamed == ["a.csv"]


@pytest.mark.parametrize(("server", "fault"), [("ftp", "lose_rename"), ("s3", "lose_delete")], indirect=["server"])
async def test_a_move_that_broke_off_is_finished(step, server, fault):
    server.faults[fault] = 1
    assert (await step(MOVE)).status == "succeeded"
    assert server.files() == {"done/2026/a.csv": b"one"}


async def test_a_move_that_left_no_trace_is_unknown(step, server):
    server.faults.update(mute_rename=1, collect=1)
    assert (await step(MOVE)).error["errorCode"] == "OUTCOME_UNKNOWN"


@every_kind
async def test_a_move_replaces_no_file(step, server):
    server.put("done/2026/a.csv", b"two")
    assert (await step(MOVE)).error["outcome"] == "not_applied"
    assert server.files() == {"in/a.csv": b"one", "done/2026/a.csv": b"two"}


@pytest.mark.parametrize("server", ["s3"], indirect=True)
async def test_an_export_to_a_bucket_is_delivered_once(run, server):
    server.faults["mute_rename"] = 1
    export = "{type: export, items: [{id: a}], upload: {connection: files, path: out.csv, retry: FAST}}"
    report = await run(f"connections: {{files: {server.connection()}}}\nsteps: {{it: {export}}}")
    assert report.steps["it"].output["sent"] == 1
    assert server.renamed == ["out.csv"]

import json

import pytest

import surefoot
from surefoot.client.remote_id_pairs import read_pairs
from surefoot.exceptions import RefusedError
from surefoot.formats import FormatError
from tests.support.exports import counts
from tests.support.flows import flow_text

FLOW = """
    steps:
      pull: {type: import, collection: orders, request: {url: API/source, query: {since: "{{ cursor }}"}}, cursor: {field: at, initial: 0}}
      push:
        type: export
        collection: orders
        only_changed: true
        request: {url: API/orders, json: "{{ record }}"}
        remote_id: "{{ response.body.id }}"
        update: {method: PUT, url: "API/orders/{{ remote_id }}", json: "{{ record }}"}
      other: {type: set, value: 1}
    """


@pytest.fixture
def file(tmp_path, api):
    api.script("/source", [{"id": "a", "at": 5}])
    api.script("/orders", {"id": 41})
    (file := tmp_path / "flow.yaml").write_text(flow_text(FLOW, api.url))
    return file


def writes(api):
    return [f"{request.method} {request.path}" for request in api.log if request.method != "GET"]


@pytest.mark.both_engines
async def test_a_reset_reads_and_sends_again_but_keeps_the_remote_id(client, file, api):
    await client.run(file)
    assert [cursor.value for cursor in (await client.sync.show("test", "pull")).cursors] == [5]
    assert [record.remote_id for record in (await client.sync.show("test", "push", "a")).records] == [41]
    assert await client.sync.reset("test", "pull") == {"cursors": 1, "records": 0}
    assert await client.sync.reset("test", "push") == {"cursors": 0, "records": 1}
    await client.run(file)
    assert [request.query["since"] for request in api.received("/source")] == ["0", "0"]
    assert writes(api) == ["POST /orders", "PUT /orders/41"]


async def test_a_record_that_is_linked_before_the_first_run_is_never_created(client, file, shared_shell, api):
    pairs = shared_shell.write("pairs.csv", "id,remote_id\na,007\n")
    assert await shared_shell.json("sync", "link", file, "push", pairs) == {"linked": 1, "unchanged": 0}
    assert counts(await client.run(file)) == {"sent": 1}
    assert writes(api) == ["PUT /orders/007"]
    assert "007" in (await shared_shell.run("sync", "show", "test", "push")).stdout


async def test_a_stored_id_is_overwritten_only_on_request(client, file, web, as_role):
    await client.flows.deploy(file)
    headers, path = await as_role("manage"), "/api/flows/test/sync/push"
    await client.sync.link("test", "push", {"a": 1})
    assert (await web.post(f"{path}/link", json={"pairs": {"b": 3, "a": 2}}, headers=headers)).status_code == 409
    assert (await web.get(path, headers=headers)).json()["linked"] == 1
    await web.post(f"{path}/link", json={"pairs": {"a": 2}, "replace": True}, headers=headers)
    assert (await web.get(path, params={"key": "a"}, headers=headers)).json()["records"][0]["remoteId"] == 2


async def test_an_id_that_another_key_has_is_refused(client, file):
    await client.run(file)
    with pytest.raises(RefusedError, match="41 belongs to a"):
        await client.sync.link("test", "push", {"b": "41"})


async def test_pages_hold_each_record_once(client, file):
    await client.sync.link(file, "push", {"a": 1, "b": 2, "c": 3})
    first = await client.sync.show(file, "push", limit=2)
    second = await client.sync.show(file, "push", limit=2, after=first.next)
    assert sorted(record.key for record in first.records + second.records) == ["a", "b", "c"]
    assert second.next is None


async def test_a_mistyped_name_is_refused(client, file):
    with pytest.raises(surefoot.NotFoundError, match="name its file"):
        await client.sync.link("tset", "push", {"a": 1})
    with pytest.raises(surefoot.NotFoundError, match="Did you mean `push`"):
        await client.sync.reset(file, "pusj")
    with pytest.raises(surefoot.NotFoundError, match="nothing for the key z"):
        await client.sync.reset(file, "push", "z")
    with pytest.raises(surefoot.BadInputError, match="not an export with `remote_id`"):
        await client.sync.link(file, "pull", {"a": 1})
    with pytest.raises(surefoot.BadInputError, match="not an import or an export"):
        await client.sync.show(file, "other")


@pytest.mark.parametrize(
    ("name", "text", "key", "pairs"),
    [
        ("a.csv", "\ufeffRemote_ID;email\r\n007;a@b.example\r\n007;a@b.example\r\n", None, {"a@b.example": "007"}),
        ("a.csv", "name,id,remote_id\nx,a,1\n", "id", {"a": "1"}),
        ("a.json", json.dumps([{"key": 7, "remote_id": 41}]), None, {"7": 41}),
    ],
)
def test_pairs_are_read_from_any_file_of_records(tmp_path, name, text, key, pairs):
    (tmp_path / name).write_bytes(text.encode())
    assert read_pairs(tmp_path / name, key) == pairs


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,remote_id\na,1\na,2\n", "row 3: the key a has two remote ids"),
        ("id,remote_id\na,1\nb,1\n", "row 3: the remote id 1 belongs to two keys"),
        ("id,remote_id\na,\n", "row 2: .*`remote_id`"),
        ("name,id,remote_id\nx,a,1\n", "--key"),
        ("id,theirs\na,1\n", "remote_id"),
    ],
)
def test_pairs_that_are_unclear_are_refused(tmp_path, text, said):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FormatError, match=said):
        read_pairs(tmp_path / "a.csv", None)


async def test_a_name_means_the_deployed_version_and_not_a_draft_that_has_run(deploy, run, client):
    await deploy("steps: {push: {type: export, collection: orders, only_changed: true, request: {url: API/orders}}}")
    await run("steps: {other: {type: stop}}")
    assert [one.step for one in await client.sync.summarise("test")] == ["push"]
    assert (await client.sync.show("test", "push")).known == 0

import pytest

from surefoot.exceptions import RefusedError
from surefoot.flow.document import parse_document

FIRST, THEIRS, MINE = (f"name: test\nsteps: {{{name}: {{type: stop}}}}\n" for name in ("first", "theirs", "mine"))


@pytest.fixture
def deploy(client):
    return lambda text, **how: client.flows.deploy(parse_document(text, "flow.yaml"), **how)


async def test_a_flow_that_was_deleted_and_deployed_again_overtakes_a_draft_of_the_same_version(client, deploy):
    await deploy(FIRST)
    base = (await client.editor.source("test")).digest
    draft = await client.editor.review(MINE)
    assert (await client.editor.compare(draft, "test", 1, base)).state == "changed"
    await client.flows.delete("test")
    assert (await client.editor.compare(draft, "test", 1, base)).state == "deleted"
    await deploy(THEIRS)
    assert "deleted and deployed again" in (await client.editor.compare(draft, "test", 1, base)).conflict


async def test_a_save_whose_answer_was_lost_is_no_conflict(client, deploy):
    await deploy(MINE)
    assert (await client.editor.compare(await client.editor.review(MINE), None, 0)).state == "same"


async def test_a_new_flow_is_refused_under_a_name_that_is_taken(deploy):
    await deploy(FIRST)
    with pytest.raises(RefusedError, match="There is already a flow named test"):
        await deploy(MINE, over=0)


async def test_a_run_of_a_version_that_is_no_longer_deployed_is_refused(client, deploy, web, as_role):
    await deploy(FIRST)
    await deploy(THEIRS)
    answer = await web.post("/api/flows/test/runs?version=1", json={}, headers=await as_role("manage"))
    assert answer.status_code == 409
    assert await client.list() == []

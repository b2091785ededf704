import pytest

from surefoot.exceptions import BadInputError
from surefoot.store import jobs
from tests.support.api import DROP, reply

pytestmark = pytest.mark.both_engines
PAY = "steps: {pay: {type: http, method: POST, url: API/pay}}"


async def test_each_matching_run_is_resumed_once_and_one_in_doubt_is_named(client, run, api, database):
    api.script("/pay", 400, DROP, 400, 200)
    refused, in_doubt, other = await run(PAY), await run(PAY), await run(f"name: other\n{PAY}")
    job = await client.jobs.wait((await client.resume_all(flow="test", since="1h")).id)
    assert job.counts == {"resumed": 1, "refused": 1}
    assert [reason.partition(":")[0] for reason in job.reasons] == [in_doubt.run_id]
    await client.wait((await client.list(limit=1))[0].run_id)
    assert [one.run_id for one in await client.list(resumable=True)] == [other.run_id, in_doubt.run_id]

    after_a_crash = await client.jobs.carry_out(await database.read(jobs.require, job.id), [jobs.Item(refused.run_id)])
    assert after_a_crash[refused.run_id].outcome == "resumed"
    assert api.hits("/pay") == 4


async def test_runs_are_found_by_their_error_code(client, run, api):
    await client.secrets.set("KEY", "a-long-secret")
    api.script("/pay", reply(401), 400)
    wanted = await run(PAY)
    await run(PAY)
    await run("steps: {end: {type: stop, fail: 'It holds a-long-secret'}}")
    assert [one.run_id for one in await client.list(error_code="credential_error", limit=1)] == [wanted.run_id]
    assert len(await client.list(error_code="STOPPED")) == 1
    with pytest.raises(BadInputError, match="Did you mean `TIMEOUT`"):
        await client.list(error_code="TIMOUT")

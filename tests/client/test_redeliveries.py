import pytest

from surefoot.flow.errors import Code, Failure
from surefoot.store.tables.of_runs import runs
from tests.support.api import DROP

FLOW = """
    trigger: {webhook: {public: true, dedupe: "{{ trigger.body.id }}"}}
    steps:
      charge: {type: http, method: POST, url: API/charge}
      ship: {type: http, method: POST, url: "API/ship?id={{ trigger.body.id }}"}
    """


@pytest.mark.parametrize(
    ("answer", "code", "sends"), [(400, Code.RUN_TIMEOUT, 2), (DROP, Code.RUN_TIMEOUT, 1), (400, Code.HTTP_ERROR, 1)]
)
async def test_only_a_run_that_timed_out_with_no_doubt_is_resumed(deploy, web, api, database, answer, code, sends):
    api.script("/ship", answer, 200)
    await deploy(FLOW)
    await web.post("/hooks/test?wait=true", json={"id": 7})
    await database.write(lambda connection: connection.execute(runs.update().values(error=Failure(code, "Ended"))))
    for _ in range(2):
        assert (await web.post("/hooks/test?wait=true", json={"id": 7})).status_code == 200
    assert api.hits("/charge") == 1
    assert [request.query["id"] for request in api.received("/ship")] == ["7"] * sends

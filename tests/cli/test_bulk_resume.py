import pytest

from tests.support.api import DROP

PAY = "steps: {pay: {type: http, method: POST, url: API/pay}}"


async def test_all_are_resumed_and_the_refused_are_named(shared_shell, settings, run, api):
    shared_shell.environment["SUREFOOT_HOME"] = str(settings.home)
    api.script("/pay", 400, DROP, 200)
    _, in_doubt = await run(PAY), await run(PAY)
    result = await shared_shell.json("runs", "resume", "--all", "--flow", "test", "--since", "1h", status=1)
    assert result["resumed"] == 1
    assert [one["runId"] for one in result["refused"]] == [in_doubt.run_id]


@pytest.mark.parametrize("arguments", [("one", "--all"), ("one", "--flow", "test"), ("--all", "--resend")])
async def test_options_that_do_not_go_together_are_refused(shell, arguments):
    assert "--all" in (await shell.run("runs", "resume", *arguments, status=2)).stderr

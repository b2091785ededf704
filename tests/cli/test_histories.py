import json

from tests.replay.record import HISTORIES


async def test_replay_fails_on_a_mismatch_and_leaves_the_database_alone(shell):
    text = (HISTORIES / "retries.json").read_text()
    shell.write("run.json", text.replace('"name":"http"', '"name":"sql"'))
    replay = await shell.run("replay", ".", status=1)
    assert f"✗ {json.loads(text)[0]['workflowId']} (surefoot.run, run.json): " in replay.stdout
    assert not (shell.home / "surefoot.db").exists()


async def test_replay_does_not_pass_a_file_that_is_no_history(shell):
    shell.write("run.json", "{}")
    assert (await shell.json("replay", "run.json", status=2))["unusable"][0]["file"] == "run.json"

import shlex
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.api import reply

ONE_GET = "inputs: {id: {required: true}}\nsteps: {a: {type: http, url: 'API/{{ input.id }}'}}"


@pytest.mark.fresh_interpreter
async def test_a_run_is_reported_listed_and_shown(shell):
    shell.environment["UNRELATED"] = "caf\udce9"  # not UTF-8
    flow = shell.flow("steps: {a: {type: set, value: '{{ input }}'}}\noutput: '{{ steps.a.output }}'")
    report = await shell.json("run", flow, "--input", "n=007", "--input", "eq=a=b", "--input-json", '{"m": 7}')
    assert report["output"] == {"m": 7, "n": "007", "eq": "a=b"}
    assert report["trigger"] == "manual"
    assert await shell.json("runs", "show", report["runId"]) == report
    del report["steps"], report["unknownWrites"], report["waiting"], report["undoing"]
    del report["wouldSend"], report["wouldSendCounts"], report["wouldFail"], report["notTried"]
    assert await shell.json("runs", "list", "--flow", "test", "--status", "Completed") == [report]
    assert await shell.json("runs", "list", "--status", "failed") == []


async def test_a_failure_is_shown_with_its_hint_and_a_reply_cannot_steer_the_terminal(shell, api):
    api.script("/a", reply(200, b"\x1b[2J[bold]x", {"Content-Type": "text/plain"}))
    flow = shell.flow("steps: {a: {type: http, url: API/a, fail_when: '{{ true }}'}}")
    shown = (await shell.run("run", flow, "--run-id", "r1", status=1)).stdout
    assert "RESPONSE_ERROR: The reply holds an error: \\x1b[2J[bold]x" in shown
    assert "hint: " in shown
    assert "\x1b" not in shown + (await shell.run("runs", "logs", "r1")).stdout


@pytest.mark.parametrize(
    ("words", "environment", "status", "said"),
    [
        (["run", "flow.yaml"], {}, 2, "flow.yaml:2: inputs.id: this input is required"),
        (["run", "missing.yaml"], {}, 2, "missing.yaml: cannot be read"),
        (["run", "flow.yaml", "--input", "id"], {}, 2, "NAME=VALUE"),
        (["run", "flow.yaml", "--input-json", "[1]"], {}, 2, "must be an object"),
        (["run", "flow.yaml", "--input-json", "{"], {}, 2, "--input-json"),
        (["run", "flow.yaml", "--run-id", "../x"], {}, 2, "cannot be a run id"),
        (["run", "flow.yaml", "--plugin", "nope.py"], {}, 2, "nope.py"),
        (["run", "--nope"], {}, 2, "--nope"),
        (["runs", "list", "--status", "done"], {}, 2, "Choose from running"),
        (["runs", "list"], {"SUREFOOT_LOG_LEVEL": "loud"}, 2, "SUREFOOT_LOG_LEVEL"),
        (["runs", "list"], {"SUREFOOT_DATABASE_URL": "nonsense"}, 2, "SUREFOOT_DATABASE_URL"),
        (["runs", "list"], {"SUREFOOT_HOME": "flow.yaml"}, 2, "SUREFOOT_HOME"),
        (["runs", "show", "nope"], {}, 1, "There is no run nope"),
        (["run", "flow.yaml", "--input", "id=1"], {"TEMPORAL_ADDRESS": "127.0.0.1:PORT"}, 1, "cannot be reached"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_request_is_explained_and_sends_nothing(shell, api, closed_port, words, environment, status, said):
    shell.flow(ONE_GET)
    shell.environment |= {name: value.replace("PORT", str(closed_port)) for name, value in environment.items()}
    assert said in (await shell.json(*words, status=status))["error"]
    assert api.log == []


async def test_check_shows_each_step_and_names_the_bad_files(shell):
    good = shell.flow("steps: {a: {type: http, url: API}, b: {type: http, method: PUT, url: API, needs: a}}")
    first, second = await shell.json("check", good, shell.flow("steps: {}", "bad.yaml"), status=2)
    assert [first["steps"]["a"][key] for key in ("effect", "retryWaits", "dependants")] == ["read", [1, 2, 4], ["b"]]
    assert second["errors"] == ["bad.yaml:2: steps: must not be empty"]
    assert "1s, 2s, 4s" in (await shell.run("check", good)).stdout


async def test_one_record_is_counted_in_the_singular(shell, api):
    flow = shell.flow("steps: {send: {type: export, items: [{id: 1}], request: {url: API}}}")
    assert "export, 1 record, 1 sent" in (await shell.run("run", flow, "--run-id", "r1")).stdout
    assert "1 record, 1 sent" in (await shell.run("runs", "logs", "r1")).stdout
    wide = shell.write("wide.csv", "id,a,b,c,d,e,f,g,h,i,j\n1,,,,,,,,,,\n")
    await shell.run("records", "import", "wide", wide)
    assert "… 1 record." in (await shell.run("records", "list", "wide")).stdout


async def test_secrets_and_values_are_kept(shell, api):
    await shell.run("secrets", "set", "KEY", stdin=b"s3cret-value\r\n")
    await shell.run("values", "set", "test", "cursor", "-1")
    flow = """
        steps:
          cursor: {type: get_value, key: cursor}
          a: {type: http, method: POST, url: API, json: ["{{ secrets.KEY }}", "{{ steps.cursor.output.value }}"]}
          save: {type: set_value, key: cursor, value: 5}
        """
    await shell.run("run", shell.flow(flow))
    assert api.log[0].json == ["s3cret-value", "-1"]
    assert await shell.json("values", "get", "test", "cursor") == 5
    assert [secret["name"] for secret in await shell.json("secrets", "list")] == ["KEY"]
    await shell.run("secrets", "delete", "KEY")
    assert await shell.json("secrets", "list") == []


async def test_what_a_plugin_prints_stays_out_of_the_json(shell):
    plugin = shell.write(
        "mine.py", "import surefoot\nprint('loading')\n@surefoot.step\ndef talk() -> None: print('hello')"
    )
    ended = await shell.run("run", shell.flow("steps: {a: {type: talk}}"), "--plugin", plugin, "--json")
    assert ended.json["status"] == "completed"
    assert ended.stderr.split() == ["loading", "hello"]


@pytest.mark.fresh_interpreter
@pytest.mark.slow
async def test_the_demo_shows_each_kind_of_recovery(shell):
    ended = await shell.run("demo", "--json")
    steps = ended.json["steps"]
    assert [steps[name]["status"] for name in ("reviews", "stars", "flag")] == ["skipped", "skipped", "succeeded"]
    assert steps["orders"]["attempts"] == 3
    assert steps["charge"]["output"]["verified"] is True
    assert "1 payment taken, 9 orders shipped" in ended.stderr
    printed = ended.stderr.partition("To fix them:")[2].strip().splitlines()
    *fixes, reopen, retry = (shlex.split(line, comments=True)[1:] for line in printed)
    for words in fixes:
        await shell.run(*words)
    shell.start(*reopen[:-1])
    assert (await shell.run(*retry, "--json")).json["succeeded"] == 2
    records = (await shell.run("records", "list", "demo-orders", "--json")).json
    assert Counter(record["status"] for record in records) == {"shipped": 11, "backorder": 1}
    assert (await shell.run("errors", "list", "--json")).json == []


@pytest.mark.needs_server
def test_the_command_imports_nothing_heavy_until_it_needs_it():
    code = "import sys, surefoot.cli; print(*{'pydantic', 'sqlalchemy', 'temporalio', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


async def test_flows_connections_and_users_are_managed(shell, api):
    flow = shell.flow("trigger: {webhook: {public: true}}\nsteps: {a: {type: http, connection: shop}}")
    assert "unknown connection" in (await shell.json("flows", "deploy", flow, status=2))["error"]
    await shell.run("connections", "deploy", shell.write("shared.yaml", f"shop: {{base_url: '{api.url}'}}"))
    await shell.run("check", flow)
    await shell.run("flows", "deploy", flow)
    assert "used by test" in (await shell.json("connections", "delete", "shop", status=1))["error"]
    assert "Paused by hand" in (await shell.run("flows", "pause", "test")).stdout
    await shell.run("flows", "delete", "test")
    assert await shell.json("flows", "list") == []
    assert (await shell.json("users", "add", "ops", "--role", "Manage"))["token"].startswith("sf_")
    assert (await shell.json("users", "update", "ops", "--role", "admin"))["role"] == "admin"
    assert (await shell.json("users", "renew", "ops"))["token"].startswith("sf_")
    api.script("/", 401)
    assert (await shell.json("connections", "test", "shop", status=1))["code"] == "CREDENTIAL_ERROR"
    assert [entry["via"] for entry in await shell.json("audit", "list", "--action", "flow.pause")] == ["cli"]

import asyncio
import json

import pytest
from solders.pubkey import Pubkey

import surefoot
from surefoot.formats import Format, write_records
from tests.support.api import reply
from tests.support.file_servers import public_key, serve_files, ssh_key

TOKEN, CLIENT_SECRET, ISSUED = "tok-5f1c9a77b3", "cs-81d0e4f6a2", "issued-7c3b9e01d4"

SYNC = """
    connections:
      shop:
        base_url: "{{ secrets.SHOP_URL }}"
        auth: {oauth2: {token_url: "{{ secrets.SHOP_URL }}/token", client_id: me, client_secret: "{{ secrets.CS }}"}}
    steps:
      cursor: {type: get_value, key: since}
      list:
        type: http
        connection: shop
        url: "/orders/{{ input.shop }}"
        query: {since: "{{ steps.cursor.output.value }}", until: "{{ now }}", key: "{{ secrets.TOKEN }}"}
        paginate: {items: orders, next_token: next}
      loud: {type: shout, text: hi}
      push:
        type: export
        collection: orders
        search: "state:=new"
        request: {connection: depot, url: /push, json: {at: "{{ now }}", ref: "{{ record.ref }}"}}
        success_update: {state: sent}
    on_failure:
      tell: {type: slack, webhook_url: "{{ secrets.SLACK_URL }}", text: failed}
    output: ["{{ steps.list.output.items }}", "{{ steps.loud.output }}", "{{ steps.push.output }}"]
"""
PLUGIN = """
    import surefoot

    @surefoot.step(effect="read")
    def shout(text: str):
        with open("called", "a") as log:
            log.write("once")
        return text.upper()
"""


async def test_a_recorded_run_plays_the_same_without_its_secrets_or_its_state(shell, api, temporal):
    name = "flow.fixtures.yaml"
    async with surefoot.Client(settings=surefoot.Settings(home=shell.home, database_url=shell.environment["SUREFOOT_DATABASE_URL"] or None)) as client:  # fmt: skip
        await client.values.set("test", "since", 40)
        await client.records.load("orders", [{"ref": ref, "state": "new"} for ref in "abc"], key="ref")
        await client.connections.deploy({"depot": {"base_url": api.url, "auth": {"bearer": "in-the-clear-1"}}})
    secrets = {"SHOP_URL": f"{api.url}/v1", "TOKEN": TOKEN, "CS": CLIENT_SECRET}
    shell.environment |= {f"SUREFOOT_SECRET_{key}": value for key, value in secrets.items()}
    api.script("/v1/token", {"access_token": ISSUED})
    first = {"orders": [{"echo": [TOKEN, ISSUED], "price": 1.10}], "next": f"{api.url}/v1/more?key={TOKEN}"}
    api.script("/v1/orders/north", reply(503, headers={"Set-Cookie": "session=crumbs"}), first)
    api.script("/v1/more", {"orders": ["x" * 30_000]})
    api.script("/push", lambda request: 422 if request.json["ref"] == "b" else 201)
    plugin = shell.write("plugin.py", PLUGIN)

    real = await shell.json("run", shell.flow(SYNC), "--input", "shop=north", "--record", name, "--plugin", plugin)

    sent = len(api.log)
    written = "".join(file.read_text() for file in [shell.folder / name, *shell.folder.glob("*.files/*")])
    assert [text for text in (TOKEN, CLIENT_SECRET, ISSUED, "/v1", "crumbs", "in-the-clear") if text in written] == []
    async with surefoot.Drill(shell.folder / "flow.yaml", plugins=[shell.folder / plugin], temporal=temporal.client) as drill:  # fmt: skip
        played, failing = await drill.play(), await drill.play({"loud": 400})
    assert played.report.output == real["output"]
    assert played.requests == {"list/token": 1, "list": 3, "loud": 1, "push": 3, "tell": 0}
    assert {call.body["ref"]: call.reply for call in played.calls if call.step == "push"} == {
        "a": 201,
        "b": 422,
        "c": 201,
    }
    assert failing.told == ["tell"]
    assert len(api.log) == sent
    assert (shell.folder / "called").read_text() == "once"


async def test_a_workbook_and_a_signed_transfer_can_be_recorded_and_drilled(shell, chain, temporal, tmp_path):
    wallet, key = str(chain.wallet()), ssh_key("client").export_private_key().decode()
    shell.environment |= {"SUREFOOT_SECRET_WALLET": wallet, "SUREFOOT_SECRET_KEY": key}
    async with serve_files("sftp", tmp_path / "served") as server:
        (server.folder / "due.xlsx").write_bytes(b"".join(write_records([{"amount": 5_000_000}], Format.XLSX, None)))
        flow = shell.flow(f"""
            connections:
              bank: {{type: sftp, host: 127.0.0.1, port: {server.port}, username: warehouse, private_key: "{{{{ secrets.KEY }}}}", host_key: "{public_key("host").strip()}"}}
            steps:
              due: {{type: download, connection: bank, path: /due.xlsx, format: xlsx}}
              pay:
                type: solana_transfer
                base_url: API/rpc
                wallet: "{{{{ secrets.WALLET }}}}"
                to: {Pubkey.new_unique()}
                amount: "{{{{ steps.due.output.items[0].amount }}}}"
        """)
        real = await shell.json("run", flow, "--record", "flow.fixtures.json")

    async with surefoot.Drill(shell.folder / flow, temporal=temporal.client) as drill:
        dropped = await drill.play({"pay": "drop"})

    assert wallet not in (shell.folder / "flow.fixtures.json").read_text()
    assert dropped.report.steps["due"].output == real["steps"]["due"]["output"]
    assert dropped.report.status == "completed"
    assert dropped.requests["pay"] == 1
    assert len(chain.landed) == 1


async def test_a_folder_can_be_recorded_and_drilled(shell, temporal):
    (shell.folder / "in").mkdir()
    shell.write("in/a.csv", "id\n1\n")
    flow = shell.flow("""
        steps:
          take: {type: import, collection: stock, file: in/*.csv, move_to: done, stable_for: 0}
          found: {type: list_files, path: done/*}
          back: {type: move, path: "{{ steps.found.output.files[0].path }}", to: old/}
    """)
    await shell.json("run", flow, "--record", "flow.fixtures.json")

    async with surefoot.Drill(shell.folder / flow, temporal=temporal.client) as drill:
        dropped = await drill.play({"back": "drop"})

    assert dropped.report.steps["take"].output["files"] == ["in/a.csv"]
    assert dropped.report.status == "completed"
    assert dropped.requests["back"] == 1


async def test_a_drill_touches_nothing_that_the_environment_names(shell, tmp_path):
    visits = []
    async with await asyncio.start_server(lambda *streams: visits.append(streams), "127.0.0.1", 0) as trap:
        address = f"127.0.0.1:{trap.sockets[0].getsockname()[1]}"
        (scratch := tmp_path / "scratch").mkdir()
        shell.environment |= {
            "TEMPORAL_ADDRESS": address,
            "SUREFOOT_DATABASE_URL": f"postgresql://me@{address}/real",
            "SUREFOOT_SECRET_TOKEN": TOKEN,
            "TMPDIR": str(scratch),
        }
        flow = shell.flow(f"""
            connections: {{files: {{type: ftp, host: 127.0.0.1, port: {address.partition(":")[2]}}}}}
            steps:
              get: {{type: download, connection: files, path: /a.txt}}
              pay: {{type: http, method: POST, url: "http://{address}/pay", json: "{{{{ secrets.TOKEN }}}}"}}
        """)
        shell.write("flow.fixtures.yaml", "calls: [{step: get, reply: {body: text}}, {step: pay}]")

        result = await shell.json("drill", flow, "--step", "pay")

    assert result["passed"] is True
    assert len(result["faults"]["cases"]) == 6
    assert TOKEN not in json.dumps(result)
    assert visits == []
    assert not shell.home.exists()
    assert list(scratch.iterdir()) == []


async def test_the_exit_status_tells_a_failed_scenario_from_a_missing_fixture(shell, api):
    flow = shell.flow("steps: {order: {type: http, url: API/orders/7}}")
    refused = await shell.run("drill", flow, status=2)
    shell.write("flow.fixtures.yaml", "calls: [{step: order}]")
    shell.write("flow.scenarios.yaml", "scenarios: {down: {replies: {order: 503}, expect: {run: completed}}}")
    failed = await shell.run("drill", flow, status=1)

    assert f"no fixture for order: GET {api.url}/orders/7" in refused.stderr
    assert "timeout 4 4 2m7s failed TIMEOUT failed nobody" in " ".join(failed.stdout.split())
    assert 'flow.scenarios.yaml:1: scenarios.down.expect.run: expected "completed", but got "failed"' in failed.stdout
    assert api.log == []


async def test_a_flow_that_fails_with_no_fault_does_not_pass(drill):
    async with drill("steps: {order: {type: http, url: 'API/{{ trigger.body.id }}'}}") as session:
        assert not (await session.faults()).is_sound


@pytest.mark.parametrize(("file", "status"), [("flow.yaml", 2), ("no/such/folder.yaml", 2), ("fine.yaml", 1)])
async def test_a_run_that_could_not_be_recorded_is_not_made(shared_shell, api, file, status):
    flow = shared_shell.flow("steps: {pay: {type: http, method: POST, url: API/pay}}")

    refused = await shared_shell.run("run", flow, "--record", file, status=status)

    assert "--record" in refused.stderr
    assert api.log == []

"""The released code makes the database and begins runs. Its worker is killed during writes, and today's code goes on."""

import json
import subprocess
from pathlib import Path

from tests.chaos.audit import Tally
from tests.chaos.workloads.base import Workload
from tests.support.commands import Shell
from tests.support.waiting import until

_RELEASE = "1b42f64"
_CLIENT = str(Path(__file__).parents[1] / "programs" / "released_client.py")
_RUNS, _ITEMS, _RECORDS = 8, 4, 40


class Upgrade(Workload):
    name = "upgrade"
    slots, latency = 4, 0.1
    is_timed = False  # no worker is there while the cluster starts
    text = """
        CONNECTION
        timeout: 30m
        inputs: {id: {required: true}, records: {required: true}}
        steps:
          read: &read {type: http, url: API/read, headers: HEADERS, RETRY}
          again: *read
          first: {VERIFY, POST, BODY}
          each:
            type: loop
            range: [1, ITEMS]
            steps:
              push: {KEY, POST, json: [{id: "SUBJECT/{{ item }}"}]}
          all: {type: export, items: "{{ input.records }}", request: {KEY, WRITE, json: ["{{ record }}"]}}
        """

    def __init__(self):
        self._records = {f"upgrade-{n}": [f"upgrade-{n}-{m}" for m in range(_RECORDS)] for n in range(_RUNS)}

    async def before_cluster(self, scene, environment):
        checkout = scene.folder / "released"
        checkout.mkdir()
        archive = subprocess.check_output(["git", "archive", _RELEASE], cwd=Path(__file__).parents[3])
        subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        shell = Shell(scene.folder)
        scene.stack.push_async_callback(shell.close)
        shell.environment |= environment | {
            "PYTHONPATH": str(checkout),
            "SUREFOOT_SECRET_WORKER": "released-worker",
        }
        flow = self.flow(scene, ITEMS=str(_ITEMS), SUBJECT="{{ input.id }}")
        inputs = {run: {"id": run, "records": [{"id": id} for id in ids]} for run, ids in self._records.items()}
        worker = shell.start(program=(str(checkout / "worker.py"),))
        await shell.start(program=(_CLIENT,), stdin=json.dumps({"flow": flow, "inputs": inputs}).encode()).ended()
        firsts = [ids[0] for ids in self._records.values()]
        await until(lambda: scene.vendor.in_flight and any(id in scene.vendor.applied for id in firsts))
        await worker.kill()

    async def set_up(self, scene):
        pass

    async def audit(self, scene, runs):
        tally = Tally()
        for run, records in self._records.items():
            outcome = "done" if run in runs and runs[run].status == "completed" else None
            for id in (run, *records, *(f"{run}/{n + 1}" for n in range(_ITEMS))):
                tally.count(id, [outcome], scene.vendor.applied[id])
        return tally

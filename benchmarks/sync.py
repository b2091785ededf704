"""One API kept in step with another, on a worker process: the first sync, then syncs of ten changes"""

import contextlib
import itertools
import os
import statistics
import time
from collections import Counter

from aiohttp import web

import surefoot
from benchmarks.peers.work import AT_ONCE
from benchmarks.rig import peak_megabytes, show
from tests.support.commands import Shell
from tests.support.flows import flow_data
from tests.support.servers import TemporalServer
from tests.support.waiting import until

SIZES = [int(size) for size in os.environ.get("SIZES", "100000 1000000").split()]
PAGE_SIZE = 1_000
FLOW = f"""
    timeout: 3h
    connections:
      crm: {{base_url: API}}
      shop: {{base_url: API, concurrency: {AT_ONCE}}}
    steps:
      pull:
        type: import
        collection: contacts
        request:
          connection: crm
          url: /contacts
          query: {{since: "{{{{ cursor }}}}"}}
          paginate: {{items: data, next_token: next, param: after}}
        cursor: {{field: updated_at, initial: 0}}
      push:
        type: export
        collection: contacts
        only_changed: true
        request: {{connection: shop, url: /customers, json: {{email: "{{{{ record.email }}}}"}}}}
        remote_id: "{{{{ response.body.id }}}}"
        update: {{connection: shop, method: PUT, url: "/customers/{{{{ remote_id }}}}", json: {{email: "{{{{ record.email }}}}"}}}}
    """  # noqa: E501


class Systems:
    """Each version of the source after the first changes ten contacts."""

    def __init__(self, size):
        self.size, self.version, self.requests, self._ids = size, 1, Counter(), itertools.count(1)

    @contextlib.asynccontextmanager
    async def serve(self):
        runner = web.ServerRunner(web.Server(self._answer, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _answer(self, request):
        await request.read()
        self.requests[request.method] += 1
        if request.method != "GET":
            return web.json_response({"id": next(self._ids)})
        changed = range(self.size) if request.query["since"] == "0" else range(self.version, self.size, self.size // 10)
        end = int(request.query.get("after", 0)) + PAGE_SIZE
        page = [
            {"id": n, "name": f"Contact {n}", "email": f"{n}.{self.version}@example.com", "updated_at": self.version}
            for n in changed[end - PAGE_SIZE : end]
        ]
        return web.json_response({"data": page, "next": end if end < len(changed) else None})


async def sync_times(folder, size):
    """Returns the seconds of the first sync, and the median of those that follow."""
    folder.mkdir()
    shell, systems, times = Shell(folder), Systems(size), []
    async with (
        systems.serve() as url,
        TemporalServer.serve(folder) as server,
        surefoot.Client(server.client, settings=surefoot.Settings(home=shell.home)) as client,
    ):
        shell.environment["TEMPORAL_ADDRESS"] = server.address
        worker = shell.start("worker")
        try:
            await until(lambda: worker.has_started)
            for systems.version in range(1, 7):
                began = time.perf_counter()
                report = await client.run(flow_data(FLOW, url))
                times.append(time.perf_counter() - began)
                assert report.status == "completed", report.error
                if systems.version == 1:
                    for name, step in report.steps.items():
                        show(f"{size:,}: first `{name}`", f"{(step.ended_at - step.started_at).total_seconds():.0f} s")
            assert (systems.requests["POST"], systems.requests["PUT"]) == (size, 50)
            show(f"{size:,}: ten changes, median of 5", f"{statistics.median(times[1:]) * 1000:.0f} ms")
            show(f"{size:,}: the worker's peak memory", f"{peak_megabytes(worker.popen.pid):.0f} MB", "under 300 MB")
        finally:
            await shell.close()
    return times[0], statistics.median(times[1:])


async def measure(folder):
    small, large = SIZES
    first, later = await sync_times(folder / "small", small)
    large_first, large_later = await sync_times(folder / "large", large)
    show("first sync, time per record, large / small", f"{large_first / large / (first / small):.2f}x", "within 1.3x")
    show("ten changes, large / small", f"{large_later / later:.2f}x", "within 1.3x")

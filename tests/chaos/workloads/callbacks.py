"""The API calls back twice for each order. The run must go on once, with the first call's body."""

import asyncio

import httpx

from tests.chaos.workloads.deliveries import Guarded, post


class Callback(Guarded):
    name = "callback"
    latency = 0.3
    is_timed = False
    suffixes = ("", "/first")
    text = """
        HOOK
        CONNECTION
        steps:
          order: {VERIFY, POST, json: [{id: "SUBJECT", notify: "{{ steps.done.url }}"}]}
          done: {type: callback, timeout: 1h}
          push: {KEY, POST, json: [{id: "SUBJECT/{{ steps.done.output.body.call }}"}]}
        """

    async def set_up(self, scene):
        self._scene, self._calls = scene, await scene.stack.enter_async_context(asyncio.TaskGroup())
        await super().set_up(scene)

    def on_applied(self, record):
        if "notify" in record:
            self._calls.create_task(self._call_back(httpx.URL(record["notify"]).path))

    async def _call_back(self, path):
        await asyncio.sleep(0.5)
        for call in ("first", "second"):
            await post(self._scene, path, {"call": call}, 200)

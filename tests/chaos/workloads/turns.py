"""Runs with the same concurrency key. The API must never see one begin before the other has ended."""

from tests.chaos.workloads.deliveries import Guarded


class Turns(Guarded):
    name = "turns"
    burst, latency = 4, 0.2
    is_timed = False
    suffixes = ("", "/end")
    text = """
        HOOK
        CONNECTION
        concurrency: {key: "{{ trigger.body.id[-1] in '02468' }}", limit: 1}
        steps:
          begin: {VERIFY, POST, BODY}
          end: {KEY, POST, json: [{id: "SUBJECT/end"}]}
        """

    def __init__(self):
        super().__init__()
        self._holders, self._out_of_turn = {}, []

    def on_applied(self, record):
        id, _, end = record["id"].partition("/")
        if self._holders.pop(key := id[-1] in "02468", None) != (id if end else None):
            self._out_of_turn.append(record["id"])
        if not end:
            self._holders[key] = id

    async def audit(self, scene, runs):
        tally = await super().audit(scene, runs)
        tally.out_of_turn = self._out_of_turn
        return tally

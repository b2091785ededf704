"""Every run fails, and an alert flow must tell of each failure once."""

from tests.chaos.workloads.deliveries import Guarded

_ALERT = """
        trigger: {events: [run_failed], flows: [NAME]}
        CONNECTION
        steps:
          tell: {VERIFY, POST, BODY}
        """


class Events(Guarded):
    name = "events"
    latency = 0.3
    ending = "failed"
    text = """
        HOOK
        CONNECTION
        steps:
          ship: {type: http, connection: NAME, url: /refuse, RETRY}
        """

    async def set_up(self, scene):
        await super().set_up(scene)
        alert = self.flow(scene, _ALERT, name=f"{self.name}_alert", SUBJECT="{{ trigger.runId }}")
        await scene.client.flows.deploy(alert)

    def writes(self, id, run):
        return [run]

    async def is_settled(self, scene):
        return all(run in scene.vendor.applied for runs in self.promised.values() for run in runs)

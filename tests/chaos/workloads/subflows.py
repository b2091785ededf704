"""A child flow writes, and its caller then writes what the child gave back."""

from tests.chaos.vendor import remote_id
from tests.chaos.workloads.deliveries import Guarded

_CHILD = """
        CONNECTION
        inputs: {id: {required: true}, caller: {required: true}}
        steps:
          push: {KEY, POST, BODY}
        output: "{{ steps.push.output.body.id }}"
        """


class Subflow(Guarded):
    name = "subflow"
    latency = 0.3
    text = """
        HOOK
        CONNECTION
        steps:
          child: {type: flow, flow: NAME_child, input: {id: "{{ trigger.body.id }}", caller: "{{ run.id }}"}}
          push: {VERIFY, POST, BODY}
        """

    async def set_up(self, scene):
        words = {"SUBJECT": "{{ input.id }}", "RUN": "{{ input.caller }}"}
        await scene.client.flows.deploy(self.flow(scene, _CHILD, name=f"{self.name}_child", **words))
        await scene.client.flows.deploy(self.flow(scene, SUBJECT="{{ steps.child.output }}"))

    def writes(self, id, run):
        return [id, remote_id(id)]

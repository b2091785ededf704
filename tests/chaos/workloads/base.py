"""What every workload has, and the words that its flows are written with."""

from tests.support.flows import flow_data

SAFEGUARDS = {"plain": "", "verify": "VERIFY,", "key": "KEY,"}
_WORDS = {
    "CONNECTION": "connections: {NAME: {base_url: API, concurrency: SLOTS, headers: HEADERS}}",
    "HOOK": 'trigger: {webhook: {public: true, dedupe: "{{ trigger.body.id }}"}}\n        pause_after: 0',
    "POST": "type: http, method: POST, WRITE",
    "WRITE": "connection: NAME, url: /write, timeout: 3s, RETRY",
    "RETRY": "retry: {initial_interval: 100ms, max_interval: 1s, max_attempts: 30}",
    "VERIFY": 'verify: {url: /find, query: {id: "SUBJECT"}, found: "{{ response.body.has }}", after: 300ms}',
    "KEY": "idempotency_key: true",
    "BODY": 'json: [{id: "SUBJECT"}]',
    "HEADERS": '{X-Flow: NAME, X-Run: "RUN", X-Worker: "{{ secrets.WORKER }}"}',
    "RUN": "{{ run.id }}",
    "SUBJECT": "{{ trigger.body.id }}",
}


class Workload:
    """It is made for one run of chaos, and remembers what it has asked for."""

    name: str
    text: str  # of its flow
    slots = 32
    latency = 0.05  # the API's mean, which paces the work and keeps writes in flight
    drop_rate = 0.03
    deliveries_per_second = 0
    may_be_unknown = False  # it has neither `verify` nor a key
    is_timed = True  # its runs never wait on purpose
    goes_inline = False
    must_be_hit = False  # faults go on until one has fallen on a write of it

    def flow(self, scene, text=None, **own):
        text = f"\n        name: {own.pop('name', self.name)}{text or self.text}"
        common = _WORDS | {"SLOTS": str(self.slots), "NAME": self.name}
        for word, meaning in (*own.items(), *((word, own.get(word, usual)) for word, usual in common.items())):
            text = text.replace(word, meaning)
        return flow_data(text, scene.api.url)

    async def before_cluster(self, scene, environment):
        pass

    async def set_up(self, scene):
        await scene.client.flows.deploy(self.flow(scene))

    async def keep_busy(self, scene):
        pass

    def on_applied(self, record):
        pass

    def applied(self, scene):
        """How often the receiving side has applied each id."""
        return scene.vendor.applied

    async def is_settled(self, scene):
        """For work that is owed, though no run is under way."""
        return True

    async def audit(self, scene, runs):
        """Returns a Tally. `runs` are its flow's, by id."""
        raise NotImplementedError

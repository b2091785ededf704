"""The flows that are run: each way of making a write, as an export, a batched export and a webhook."""

from dataclasses import dataclass

from tests.support.flows import flow_data

# A batch has one attempt, so that the error queue's automatic retries get their share of the faults.
_EXPORT = """
    timeout: 30m
    steps:
      push:
        type: export
        collection: NAME
        search: "status:=new"
        success_update: {status: sent}
        auto_retry: [1s, 2s, 4s, 8s]
        BATCH
        request: {SAFEGUARD connection: NAME, url: /write, json: IDS, timeout: 3s, retry: RETRY}
    """
_WEBHOOK = """
    trigger: {webhook: {public: true, dedupe: "{{ trigger.body.id }}"}}
    pause_after: 0
    steps:
      first: &read {type: http, url: API/read, headers: HEADERS, retry: &retry {initial_interval: 100ms, max_attempts: 10}}
      second: *read
      third: *read
      push: {SAFEGUARD type: http, connection: NAME, method: POST, url: /write, json: IDS, timeout: 3s, retry: *retry}
    """
_CONNECTION = "connections: {NAME: {base_url: API, concurrency: SLOTS, headers: HEADERS}}\n"
_HEADERS = '{X-Flow: NAME, X-Run: "{{ run.id }}", X-Worker: "{{ secrets.WORKER }}"}'
_SAFEGUARDS = {
    "plain": "",
    "verify": 'verify: {url: /find, query: {id: "{{ FIRST.id }}"}, found: "{{ response.body.has }}", after: 300ms},',
    "key": "idempotency_key: true,",
}


@dataclass(frozen=True)
class Workload:
    shape: str
    safeguard: str
    concurrency: int
    latency: float  # the API's mean, which paces the work and keeps writes in flight
    drop_rate: float

    @property
    def name(self):
        return f"{self.shape}_{self.safeguard}"

    @property
    def is_export(self):
        return self.shape != "webhook"

    def flow(self, api_url):
        first = {"export": "record", "batch": "records[0]", "webhook": "trigger.body"}[self.shape]
        text = f"\n    name: NAME\n    {_CONNECTION}{_EXPORT if self.is_export else _WEBHOOK}"
        for word, meaning in {
            "SAFEGUARD": _SAFEGUARDS[self.safeguard],
            "HEADERS": _HEADERS,
            "BATCH": "batch: 20" if self.shape == "batch" else "",
            "RETRY": "false" if self.shape == "batch" else "{initial_interval: 100ms}",
            "IDS": '"{{ records }}"' if self.shape == "batch" else '["{{ FIRST }}"]',
            "FIRST": first,
            "SLOTS": str(self.concurrency),
            "NAME": self.name,
        }.items():
            text = text.replace(word, meaning)
        return flow_data(text, api_url)


WORKLOADS = [
    Workload(shape, safeguard, *pace)
    for shape, *pace in [("export", 8, 0.04, 0.004), ("batch", 2, 0.15, 0.02), ("webhook", 32, 0.5, 0.06)]
    for safeguard in _SAFEGUARDS
]

"""Two systems end in step, whatever changes, failures and kills come between."""

import itertools
import random
import signal
from collections import Counter

import pytest

from tests.support.api import DROP, reply
from tests.support.flows import flow_data
from tests.support.waiting import until

FLOW = """
    connections:
      crm: {base_url: API, down_after: 0}
      shop: {base_url: API, down_after: 0, recover_after: 10ms, concurrency: 4}
    steps:
      pull:
        type: import
        collection: contacts
        request: &list
          connection: crm
          url: /contacts
          query: {since: "{{ cursor }}"}
          retry: {max_attempts: 2, initial_interval: 10ms}
          paginate: {items: data, next_token: next, param: after, ignore_errors: true}
        cursor: {field: updated_at, initial: 0}
        on_error: continue
      scope:
        type: path
        branches:
          whole:
            when: "{{ input.whole }}"
            steps:
              prune: {type: import, collection: contacts, request: {<<: *list, query: {since: 0}}, missing: delete, max_deleted: 1000, on_error: continue}
      push:
        type: export
        collection: contacts
        only_changed: true
        auto_retry: false
        request: {connection: shop, url: /customers, json: "{{ record }}", retry: FAST}
        remote_id: "{{ response.body.id }}"
        update: {connection: shop, method: PUT, url: /customers, query: {id: "{{ remote_id }}"}, json: "{{ record }}", retry: FAST}
        delete: {connection: shop, method: DELETE, url: /customers, query: {id: "{{ remote_id }}"}, retry: FAST}
    """
PAGE_SIZE = 7


class Systems:
    """A source that is changed at random, and a target that fails at random, before or after it has applied a write."""

    def __init__(self, seed):
        self._changes, self._faults, self._numbers = random.Random(seed), random.Random(-seed), itertools.count(1)
        self.source, self.target, self.creates = {}, {}, Counter()
        self.fault_rate, self.kill, self.kill_at = 0.25, None, None

    def change(self, count):
        for _ in range(count):
            number, choice = next(self._numbers), self._changes.random()
            key = self._changes.choice(sorted(self.source)) if self.source and choice < 0.6 else f"c{number:04}"
            if choice < 0.15:
                self.source.pop(key, None)
            else:
                self.source[key] = {"id": key, "plan": self._changes.choice("AB"), "updated_at": number}

    def list(self, request):
        if self._faults.random() < self.fault_rate:
            return self._faults.choice([500, DROP])
        since, after = int(request.query["since"]), request.query.get("after", "")
        found = [one for key, one in sorted(self.source.items()) if key > after and one["updated_at"] > since]
        return {"data": found[:PAGE_SIZE], "next": found[PAGE_SIZE - 1]["id"] if found[PAGE_SIZE:] else None}

    def write(self, request):
        fault = self._faults.choice([429, 500, DROP]) if self._faults.random() < self.fault_rate else None
        if fault == 429 or (fault and self._faults.random() < 0.5):
            return fault
        answer = self._apply(request)
        if self.kill_at == request.method:
            self.kill_at = self.kill()
        return fault or answer

    def _apply(self, request):
        if request.method == "POST":
            self.creates[request.json["id"]] += 1
            self.target[remote_id := str(next(self._numbers))] = request.json
            return {"id": remote_id}
        if request.query["id"] not in self.target:
            return reply(404)
        if request.method == "PUT":
            self.target[request.query["id"]] = request.json
        else:
            del self.target[request.query["id"]]
        return 200

    def remote_id_of(self, key):
        return next((remote_id for remote_id, one in self.target.items() if one["id"] == key), None)


async def settle_unknown_writes(client, systems):
    """As a person would, by looking at the target."""
    for error in await client.errors.list(outcome="unknown"):
        (last,) = (await client.sync.show("test", "push", error.trace_key)).records
        if last.action == "create" and (remote_id := systems.remote_id_of(error.trace_key)):
            await client.errors.resolve([error.id], delivered=True, remote_id=remote_id)
        else:
            await client.errors.retry([error.id], resend=True)


async def churn(client, api, systems, rounds, kills=()):
    api.script("/contacts", systems.list)
    api.script("/customers", systems.write)

    async def sync(whole):
        report = await client.run(flow_data(FLOW, api.url), {"whole": whole})
        assert report.status == "completed"
        return report

    for number in range(rounds):
        systems.change(20)
        systems.kill_at = kills[number] if number < len(kills) else None
        await sync(whole=number % 2 == 1)
        if number % 3 == 2:
            await settle_unknown_writes(client, systems)
    systems.fault_rate = 0
    await settle_unknown_writes(client, systems)
    await until(lambda: _is_idle(client))
    await sync(whole=True)
    assert sorted(systems.target.values(), key=lambda one: one["id"]) == [
        one for _, one in sorted(systems.source.items())
    ]
    assert max(systems.creates.values()) == 1
    requests = api.hits("/customers")
    await sync(whole=False)
    assert api.hits("/customers") == requests


async def _is_idle(client):
    return not await client.list(status="running") and not any(one.retrying for one in await client.errors.list())


@pytest.mark.both_engines
@pytest.mark.parametrize("seed", [3])
async def test_the_target_ends_equal_to_the_source_under_failures(client, api, seed):
    await churn(client, api, Systems(seed), rounds=6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2])
async def test_the_target_ends_equal_to_the_source_when_workers_are_killed(cluster, api, seed):
    systems, killed = Systems(seed), []

    def kill():
        for worker in cluster.workers:
            worker.signal(signal.SIGKILL)
        killed.append(cluster.workers)
        cluster.workers = [cluster.start_worker()]

    systems.kill = kill
    await churn(cluster.client, api, systems, rounds=4, kills=["POST", "PUT"])
    assert len(killed) == 2

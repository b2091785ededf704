"""The shapes of `work.py` as flows."""

from benchmarks.peers.work import AT_ONCE, GETS

SECRETS = {"BENCHMARK_TOKEN": "a-token-for-the-benchmark"}


def flows(api):
    def http(method, url=api, **more):
        return {"type": "http", "method": method, "url": url, **more}

    posts = {name: http("POST", json={name: 1}) for name in ("charge", "notify")}
    found = {"when": "{{ steps.get.output.body.id > 0 }}", "steps": posts}
    summary, shipment = "{{ steps.summary.output }}", "{{ steps.ship.output.body.id }}"
    each = {
        "get": http("GET", api + "/{{ item.id }}"),
        "post": http("POST", json={"order": "{{ item.id }}", "found": "{{ steps.get.output.body.id }}"}),
    }
    review = http("POST", "/reviews", connection="shop", json=summary, when="{{ trigger.body.total > 1000000 }}")
    push = {"type": "export", "collection": "orders", "search": "status:=new", "success_update": {"status": "sent"}}
    shapes = {
        "write": {"get": http("GET"), "choose": {"type": "path", "branches": {"found": found}}},
        "read": {f"get{n}": http("GET") for n in range(GETS)},
        "relay": {"post": http("POST", json="{{ trigger.body }}")},
        "fulfil": {
            "summary": {"type": "set", "value": {"order": "{{ trigger.body.id }}", "zip": "{{ trigger.body.to.zip }}"}},
            "ship": http("POST", "/shipments", connection="shop", json=summary),
            "review": review,
            "mark": http("PUT", "/orders/{{ trigger.body.id }}", connection="shop", json={"shipment": shipment}),
            "check": http("GET", f"/shipments/{shipment}", connection="shop"),
        },
        "look_up_and_send": {
            "each": {"type": "loop", "items": "{{ trigger.body }}", "concurrency": AT_ONCE, "steps": each}
        },
        "export": {"push": push | {"request": {"connection": "api", "json": "{{ record }}"}}},
    }
    connection = {"base_url": api, "concurrency": AT_ONCE}
    connections = {
        "fulfil": {"shop": connection | {"auth": {"bearer": "{{ secrets.BENCHMARK_TOKEN }}"}}},
        "export": {"api": connection},
    }
    hook = {"webhook": {"public": True}}
    return [
        {"name": name, "trigger": hook, "connections": connections.get(name, {}), "steps": steps}
        for name, steps in shapes.items()
    ]

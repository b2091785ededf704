import pytest

from surefoot.exceptions import BadInputError, FlowError
from surefoot.flow.loading import check_flow
from surefoot.flow.variables import in_environment
from surefoot.store import run_vars, runs


def flow(value="{{ vars.a }}", **keys):
    return {"name": "a", "vars": {"a": 1}, "steps": {"one": {"type": "set", "value": value}}} | keys


@pytest.mark.parametrize(
    ("written", "text", "value"),
    [("a", "007", "007"), ("a", "", ""), (1, "2.5", 2.5), (True, "no", False), ([], "[1]", [1]), (None, "1", "1")],
)
def test_an_override_is_read_as_the_type_that_is_written(written, text, value):
    assert in_environment({"my_var": written}, {"SUREFOOT_VAR_MY_VAR": text}) == {"my_var": value}


def test_an_override_of_another_type_is_refused():
    with pytest.raises(BadInputError, match="SUREFOOT_VAR_A must be a number"):
        check_flow(flow()).read_vars({"SUREFOOT_VAR_A": "many"})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (flow("{{ vars.b }}"), "unknown var `b`"),
        (flow(output="{{ vars.b }}"), "unknown var `b`"),
        (flow(trigger={"webhook": {"public": True, "reply": {"json": "{{ vars.b }}"}}}), "unknown var `b`"),
        (flow(vars={"a": ["{{ secrets.A }}"]}), "cannot hold an expression"),
        (flow(vars={"a": 1, "A": 2}), "would override both"),
        (flow(vars={"a-b": 1}), "cannot name a var"),
    ],
)
def test_check_refuses(source, message):
    with pytest.raises(FlowError, match=message):
        check_flow(source)


async def test_a_loops_item_may_be_named_vars(run):
    report = await run("""
        vars: {list: [{n: 1}]}
        steps: {each: {type: loop, as: vars, items: "{{ vars.list }}", steps: {n: {type: set, value: "{{ vars.n }}"}}}}
        """)
    assert report.steps["each"].output["results"] == [1]


async def test_an_overridden_host_is_trusted_and_a_resume_keeps_it(run, client, api, monkeypatch):
    api.script("/a", 400, 200)
    monkeypatch.setenv("SUREFOOT_VAR_BASE", api.url)
    failed = await run("""
        vars: {base: none}
        connections: {shop: {base_url: "{{ vars.base }}"}}
        steps: {a: {type: http, connection: shop, url: /a}}
        output: "{{ vars.base }}"
        """)
    monkeypatch.delenv("SUREFOOT_VAR_BASE")
    assert (await client.wait(await client.resume(failed.run_id))).output == api.url


async def test_only_changed_sends_again_when_a_var_changes(run, client, api, monkeypatch):
    await client.records.load("items", [{"id": 1}], key="id")
    for currency in ("EUR", "EUR", "USD"):
        monkeypatch.setenv("SUREFOOT_VAR_CURRENCY", currency)
        await run("""
            vars: {currency: GBP}
            steps:
              send: {type: export, collection: items, only_changed: true, request: {url: API/a, json: "{{ vars.currency }}"}}
            """)
    assert api.hits("/a") == 2


@pytest.mark.parametrize("link", ["resumed_from", "caller"])
async def test_an_override_is_inherited_past_a_run_that_never_began(database, link):
    def read(connection):
        first, second, third = (
            runs.Run(name, name, "a", "flow", "", "manual", "queue", 0, 0, **{link: earlier})
            for name, earlier in (("a", None), ("b", "a"), ("c", "b"))
        )
        for run in (first, second, third):
            runs.create(connection, run, {})
        run_vars.fix(connection, first, {"shop": 1}, {"SUREFOOT_VAR_SHOP": "2"})
        run_vars.fix(connection, third, {"shop": 1}, {})
        return run_vars.get(connection, "c", {"shop": 1})

    assert await database.write(read) == {"shop": 2}

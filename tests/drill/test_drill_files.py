import re

import pytest

import surefoot
from tests.support.flows import flow_text

FLOW = "steps: {order: {type: http, url: 'API/orders/7?full=yes'}}"


@pytest.fixture
def files(tmp_path, api, temporal):
    def files(fixtures="calls: [{step: order}]", scenarios=""):
        (tmp_path / "f.yaml").write_text(flow_text(FLOW, api.url))
        (tmp_path / "f.fixtures.yaml").write_text(fixtures)
        (tmp_path / "f.scenarios.yaml").write_text(scenarios)
        return surefoot.Drill(tmp_path / "f.yaml", temporal=temporal.client)

    return files


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("input: {}\ncals: []", 2, "Did you mean `calls`"),
        ("calls:\n  - step: order\n  - step: ordr", 3, "Did you mean `order`"),
        ("calls:\n  - step: order/verify", 2, "no step makes a call `order/verify`"),
        ("calls:\n  - step: order\n    reply: timeot", 3, "Did you mean `timeout`"),
        ("calls:\n  - step: order\n    reply:\n      - 200\n      - 42", 5, "200"),
        ("calls:\n  - step: order\n    reply: {id: 7}", 3, "unknown key `id`"),
        ("calls:\n  - step: order\n    reply: fixture", 3, "is for a scenario"),
        ("calls:\n  - step: order\n    reply: {file: gone.json}", 3, "no file gone.json"),
        ("calls:\n  - step: order\n    url: orders", 3, "the end of a path"),
        ("collections:\n  orders: [{id: 1}, {id: 1}]", 2, "record 2: the key 1 is repeated"),
        ("collections:\n  orders: [{name: a}]", 2, "the key `id` is missing"),
        ("connections:\n  shop:\n    base: x", 3, "Did you mean `base_url`"),
        ("collections:\n  orders: [{id: 1}]", 2, "no step uses this collection"),
        ("secrets:\n  REGION: eu", 2, "no step reads this secret"),
        ("trigger:\n  bdy: {id: 1}", 2, "Did you mean `body`"),
        ("- step: order", 1, "must be a mapping"),
        ("input: {}\ncalls: [\n", 3, "not valid YAML"),
    ],
)
def test_bad_fixtures_are_refused_with_their_line(files, text, line, said):
    with pytest.raises(surefoot.FlowError, match=rf"f\.fixtures\.yaml:{line}: .*{re.escape(said)}"):
        files(text)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("replies: {ordr: 503}\n    expect: {run: failed}", "Did you mean `order`"),
        ("expect: {steps: {ordr: failed}}", "Did you mean `order`"),
        ("expect: {requests: {ordr: 0}}", "Did you mean `order`"),
        ("expect: {run: faild}", "Did you mean `failed`"),
        ("expect: {}", "must not be empty"),
        ("pauses: true\n    expect: {run: failed}", "never pauses"),
    ],
)
async def test_bad_scenarios_are_refused_with_their_line(files, keys, said):
    with pytest.raises(surefoot.FlowError, match=rf"f\.scenarios\.yaml:3: .*{said}"):
        await files(scenarios=f"scenarios:\n  one:\n    {keys}").scenarios()


async def test_each_expectation_that_is_not_met_is_named_with_its_line(files):
    scenarios = """scenarios:
      right: {replies: {order: 404}, expect: {run: failed, error: HTTP_ERROR, told: [], queued: 0, repeat: no}}
      wrong:
        replies: {order: [503, fixture]}
        expect:
          run: completed
          steps: {order: {attempts: 1, output: {statusCode: 200, nope: 1}}}
          requests: {order: 3}
          told: [order]
    """
    async with files(scenarios=scenarios) as drill:
        with pytest.raises(AssertionError) as failure:
            await drill.check()

    assert [line.partition("f.scenarios.yaml:")[2] for line in str(failure.value).splitlines()] == [
        "7: scenarios.wrong.expect.steps.order.attempts: expected 1, but got 2",
        "7: scenarios.wrong.expect.steps.order.output.nope: expected 1, but there is no such key",
        "8: scenarios.wrong.expect.requests.order: expected 3, but got 2",
        '9: scenarios.wrong.expect.told: expected ["order"], but got []',
    ]


async def test_the_fixture_that_says_most_of_a_call_answers_it(files):
    fixtures = """calls:
      - {step: order, reply: 201}
      - {step: order, url: "/orders/*?full=y*", reply: 202}
      - {step: order, url: "/orders/7?full=no", reply: 203}
      - {step: order, url: "/orders/7?full=yes", method: post, reply: 204}
      - {step: order, url: /orders/7, reply: 205}
    """
    async with files(fixtures) as drill:
        assert [call.reply for call in (await drill.play()).calls] == [202]


async def test_a_scenario_whose_fault_never_strikes_fails(drill):
    flow = "steps: {order: {type: http, url: API/orders/7}, pay: {type: http, method: POST, url: API/pay}}"
    scenarios = {
        "unreached": {"replies": {"order": 404, "pay": 503}, "expect": {"run": "failed"}},
        "unmatched": {"calls": [{"step": "order", "url": "/order/7", "reply": 503}], "expect": {"run": "completed"}},
        "meant": {"replies": {"order": 404, "pay": 503}, "expect": {"requests": {"pay": 0}}},
    }
    async with drill(flow, ["order", "pay"]) as session:
        results = await session.scenarios({"scenarios": scenarios})

    assert [[problem.partition(". If")[0] for problem in one.problems] for one in results] == [
        ["scenarios.unreached.replies.pay: the call was never made"],
        ["scenarios.unmatched.calls[0]: this fixture answered no call"],
        [],
    ]


async def test_a_delivery_reads_as_a_real_one_does(drill):
    flow = """
        trigger: {webhook: {public: true}}
        steps: {seen: {type: set, value: "{{ trigger }}"}}
    """
    async with drill(flow, trigger={"headers": {"X-Event": "push"}, "query": {"page": 2, "id": [1, 2]}}) as session:
        played = await session.play(trigger={"body": [1]})

    expected = {"body": [1], "headers": {"x-event": "push"}, "query": {"page": "2", "id": ["1", "2"]}}
    assert played.report.steps["seen"].output == expected

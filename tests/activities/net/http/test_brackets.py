from urllib.parse import parse_qsl

import pytest

import surefoot
from surefoot.activities.net.http.brackets import bracket_pairs
from surefoot.activities.steps.export.shape import shape_of
from surefoot.flow.checks import find_risks
from surefoot.flow.errors import StepError
from surefoot.flow.loading import load_flow
from surefoot.flow.steps.export import ExportRequest
from surefoot.flow.values import parse
from tests.support.flows import flow_data


def post(keys):
    return f"steps: {{a: {{type: http, method: POST, url: API/a, {keys}}}}}"


@pytest.mark.parametrize(
    ("form", "sent"),
    [
        ({"metadata": {"order": 7}, "items": [{"price": "p"}]}, "metadata[order]=7&items[0][price]=p"),
        ({"expand": ["a", "b"]}, "expand[0]=a&expand[1]=b"),
        ({"grid": [[1], [2]]}, "grid[0][0]=1&grid[1][0]=2"),
        ({"a": {"on": True, "off": False}}, "a[on]=true&a[off]=false"),
        (parse('{"a": {"price": 1.10}}'), "a[price]=1.10"),
        ({"a": None, "b": {"c": None}, "d": [], "e": {}, "f": ""}, "f="),
        ({"a": [1, None, 3]}, "a[0]=1&a[2]=3"),
        ({"card[address]": {"city": "Ulm"}}, "card[address][city]=Ulm"),
        ({"post[tags][]": ["a", "b"]}, "post[tags][]=a&post[tags][]=b"),
    ],
)
def test_a_form_is_flattened(form, sent):
    assert bracket_pairs(form) == parse_qsl(sent, keep_blank_values=True)


@pytest.mark.parametrize("key", ["a][b", "size[cm", ""])
def test_a_nested_key_cannot_name_another_field(key):
    with pytest.raises(StepError, match="`metadata` would be read as another field"):
        bracket_pairs({"metadata": {key: 1}})


@pytest.mark.parametrize(
    ("style", "sent"),
    [
        ("form_style: brackets,", [("m[a&b]", "é=1"), ("tags[0]", "x")]),
        ("form_style: json,", [("m", '{"a&b":"é=1"}'), ("tags", "x")]),
        ("", [("m", '{"a&b":"é=1"}'), ("tags", "x")]),
    ],
)
async def test_the_style_decides_what_is_sent(run, api, style, sent):
    await run(post(style + " form: {m: '{{ input.m }}', tags: [x]}"), m={"a&b": "é=1"})
    assert parse_qsl(api.log[0].body.decode()) == sent


@pytest.mark.parametrize(
    ("keys", "warnings"),
    [
        ("form: {a: {b: 1}}", 1),
        ("form: {a: [{b: 1}], c: [[1]]}", 1),
        ("verify: {url: API/a, method: POST, form: {a: {b: 1}}, found: true}", 1),
        ("form: {a: [1, 2], b: '{{ input.b }}'}", 0),
        ("form: {a: {b: 1}}, form_style: json", 0),
        ("form: {a: {b: 1}}, form_style: brackets", 0),
    ],
)
def test_check_warns_of_a_nested_form_with_no_style(keys, warnings):
    risks = find_risks(load_flow(flow_data(post(keys), "http://api.test")))
    assert sum("form_style" in str(risk) for risk in risks) == warnings


def test_check_warns_of_a_logins_nested_form():
    login = "{url: API/in, form: {user: {name: ada}}, token: '{{ response.body.token }}'}"
    text = f"connections: {{shop: {{base_url: API, auth: {{login: {login}}}}}}}\n" + post("connection: shop")
    [risk] = find_risks(load_flow(flow_data(text, "http://api.test")))
    assert "form_style" in str(risk)


def test_a_style_needs_a_form():
    with pytest.raises(surefoot.FlowError, match="`form_style` goes with `form`"):
        load_flow(flow_data(post("json: {}, form_style: brackets"), "http://api.test"))


@pytest.mark.parametrize(("style", "is_same"), [("json", True), ("brackets", False)])
def test_naming_the_default_style_keeps_an_exports_idempotency_keys(style, is_same):
    keys = {"url": "http://api.test", "form": {"a": {"b": 1}}}
    before, after = ExportRequest(**keys), ExportRequest(**keys, form_style=style)
    assert (shape_of(before, None) == shape_of(after, None)) is is_same


async def test_stripe_reads_what_was_meant(run, stripe):
    form = "{description: Ada, metadata: {order: 7}, tax_id_data: [{type: eu_vat, value: DE123456789}], email: null}"
    await run(f"""
        connections: {{stripe: {{base_url: "{stripe.url}", auth: {{bearer: {stripe.key}}}}}}}
        steps:
          a: {{type: http, connection: stripe, method: POST, url: /v1/customers, form_style: brackets, form: {form}}}
        """)
    [customer] = await stripe.list("customers")
    assert customer["metadata"] == {"order": "7"}
    assert customer["tax_ids"]["data"][0]["value"] == "DE123456789"

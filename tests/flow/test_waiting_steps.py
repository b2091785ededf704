import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.authoring.layout import lay_out
from surefoot.flow.callbacks import find_callbacks
from surefoot.flow.checks import find_risks
from surefoot.flow.loading import load_flow
from tests.support.flows import flow_data

LINK = 'link: {type: set, value: "{{ steps.done.url }}"}'
POST = "type: http, method: POST, url: 'http://shop.test/a'"


def load(steps):
    return load_flow(flow_data(f"steps: {{{steps}}}"))


@pytest.mark.parametrize(
    "steps", [f"{LINK}, done: {{type: callback}}", f"done: {{type: approval, notify: {{{LINK}}}}}"]
)
def test_reading_an_address_is_no_dependency(steps):
    loaded = load(steps)
    assert loaded.graph.vertices["link"].depends_on == {}
    assert find_risks(loaded) == []
    assert {shape.name for shape in lay_out(loaded.document.data).shapes} >= {"link", "done"}


def test_an_iterations_address_cannot_be_read_outside_its_loop():
    with pytest.raises(FlowError, match="for each item of `each`"):
        load(f"{LINK}, each: {{type: loop, items: [1], steps: {{done: {{type: callback}}}}}}")


@pytest.mark.parametrize(
    ("step", "risk"),
    [
        ("type: callback", "told where to call"),
        *((f"type: approval, on_error: {rule}", "a rejection") for rule in ("continue", "skip")),
    ],
)
def test_check_warns_of_a_wait_without_effect(step, risk):
    assert risk in str(find_risks(load(f"a: {{{step}}}"))[0])


@pytest.mark.parametrize(
    ("ask", "is_risky"),
    [
        ('message: "{{ steps.look.output }}"', True),
        ('when: "{{ steps.look.output }}"', True),
        ('message: "{{ steps.look.output | default(0) }}"', False),
        ('when: "{{ input.large }}"', False),
    ],
)
def test_check_warns_of_an_approval_that_is_skipped_with_another_step(ask, is_risky):
    look = 'look: {type: set, value: 1, when: "{{ input.known }}"}'
    risks = find_risks(load(f"{look}, ask: {{type: approval, {ask}}}, pay: {{{POST}}}"))
    assert ("without a decision" in str(list(map(str, risks)))) == is_risky


def test_only_steps_that_read_the_address_before_the_wait_send_it():
    keep = 'keep: {type: set, value: {link: "{{ steps.link.output }}", cents: 5}}'
    order, charge, close = (
        f'{{{POST}, json: "{{{{ steps.keep.output.{key} }}}}"}}' for key in ("link", "cents", "link")
    )
    loaded = load(f"{LINK}, {keep}, order: {order}, charge: {charge}, done: {{type: callback}}, close: {close}")
    assert find_callbacks(loaded.graph)[0].senders == {"order"}

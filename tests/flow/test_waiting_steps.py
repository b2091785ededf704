import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.authoring.layout import lay_out
from surefoot.flow.checks import find_risks
from surefoot.flow.loading import load_flow
from tests.support.flows import flow_data

LINK = 'link: {type: set, value: "{{ steps.done.url }}"}'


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
    ("step", "risk"), [("type: callback", "told where to call"), ("type: approval, on_error: continue", "a rejection")]
)
def test_check_warns_of_a_wait_without_effect(step, risk):
    assert risk in str(find_risks(load(f"a: {{{step}}}"))[0])


def test_check_warns_of_an_address_that_an_undo_cannot_renew():
    post = "type: http, method: POST, url: 'http://shop.test/a'"
    order = f'order: {{{post}, json: "{{{{ steps.link.output }}}}", undo: {{{post}}}}}'
    assert "the earlier call" in str(find_risks(load(f"{LINK}, {order}, done: {{type: callback}}"))[0])

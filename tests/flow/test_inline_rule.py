import pytest

from surefoot.flow.loading import load_flow
from tests.support.flows import flow_data


def rule_for(steps):
    text = f"steps: {{{steps}}}".replace("GET", "{type: http, url: API}")
    return load_flow(flow_data(text, "http://127.0.0.1")).inline_rule


@pytest.mark.parametrize(
    ("steps", "inline"),
    [
        ("a: GET, s: {type: set, value: 1}, w: {type: http, method: POST, url: API}", "asw"),
        ("a: GET, b: {type: http, url: API, needs: []}", ""),
        ("a: GET, b: {type: http, url: API, timeout: 1h}", "a"),
        ("a: GET, b: GET, x: {type: wait, duration: 1, needs: [a]}, c: {type: http, url: API, needs: [b, x]}", "ac"),
        ("p: {type: path, branches: {one: {steps: {a: GET}}}}, l: {type: loop, items: [1], steps: {c: GET}}", "pa"),
        ("p: {type: path, branches: {one: {steps: {a: GET}}}}, x: {type: wait, duration: 1, needs: []}", ""),
        ("a: {type: http, url: API, paginate: {page_param: p}}, x: {type: wait, duration: 1, disabled: true}", "x"),
    ],
)
def test_a_step_that_runs_inline_has_nothing_beside_it(steps, inline):
    assert "".join(node.id for node in rule_for(steps).outside_loops) == inline


@pytest.mark.parametrize(
    ("steps", "sliced"),
    [
        ("l: {type: loop, items: [1], concurrency: 4, steps: {a: GET, b: GET}}", "l"),
        ("l: {type: loop, items: [1], steps: {a: GET}}, b: {type: http, url: API, needs: []}", ""),
        ("l: {type: loop, items: [1], steps: {a: GET, b: {type: http, url: API, needs: []}}}", ""),
        ("l: {type: loop, items: [1], steps: {a: GET, x: {type: wait, duration: 1}}}", ""),
        ("l: {type: loop, items: [1], steps: {a: GET, x: {type: stop, when: '{{ item > 1 }}'}}}", "l"),
        ("o: {type: loop, items: [1], steps: {l: {type: loop, items: [1], steps: {a: GET}}}}", "l"),
        ("o: {type: loop, items: [1], concurrency: 2, steps: {l: {type: loop, items: [1], steps: {a: GET}}}}", ""),
    ],
)
def test_a_loop_is_taken_in_slices_if_it_is_alone_and_so_is_each_of_its_steps(steps, sliced):
    assert "".join(rule_for(steps).loop_bodies) == sliced

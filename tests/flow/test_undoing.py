import uuid

import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.checks import find_risks
from surefoot.flow.loading import load_flow
from surefoot.flow.redo_rule import Work, outdated
from surefoot.flow.undoing import key_in_generation
from tests.support.flows import flow_data

POST = "type: http, method: POST, url: 'https://a.example'"
GRAPH = load_flow(
    flow_data("""
    steps:
      a: {type: set, value: 1}
      each:
        type: loop
        items: "{{ steps.a.output }}"
        steps:
          b: {type: set, value: "{{ item }}"}
          apart: {type: set, value: 1, needs: [b]}
          c: {type: set, value: "{{ steps.b.output }}"}
      sum: {type: set, value: "{{ steps.each.output }}"}
    """)
).graph
DONE = [Work(step, step) for step in ("a", "each", "sum")]
DONE += [Work(step + item, step, (item,)) for step in ("b", "apart", "c") for item in "12"]


@pytest.mark.parametrize(
    ("undone", "again"),
    [
        ("sum", "sum"),
        ("apart1", "apart1"),
        ("b1", "b1 c1 each sum"),
        ("a", "a each b1 b2 c1 c2 sum"),
        ("each", "each b1 b2 apart1 apart2 c1 c2 sum"),
    ],
)
def test_an_undone_step_outdates_all_that_read_it_and_no_other_iteration(undone, again):
    assert {work.key for work in outdated(GRAPH, DONE, {undone})} == set(again.split())


def test_a_key_that_is_a_uuid_becomes_another_uuid():
    key = str(uuid.uuid4())
    assert len({uuid.UUID(key_in_generation(key, generation)) for generation in range(3)}) == 3


@pytest.mark.parametrize(
    ("undo", "problem"),
    [
        ("{type: wait, duration: 1s}", "an undo is one call"),
        ("{POST, on_error: skip}", "`on_error` does not belong in an undo"),
        ("{POST, undo: {POST}}", "`undo` does not belong in an undo"),
        ("{POST, json: '{{ steps.b.output }}'}", "unknown step `b`"),
        ("{POST, connection: nowhere}", "unknown connection"),
    ],
)
def test_a_bad_undo_is_refused(undo, problem):
    with pytest.raises(FlowError, match=problem):
        load_flow(flow_data(f"steps: {{a: {{POST, undo: {undo}}}}}".replace("POST", POST)))


def test_a_step_of_on_failure_has_no_undo():
    with pytest.raises(FlowError, match="never undone"):
        load_flow(flow_data("steps: {a: {POST}}\non_failure: {b: {POST, undo: {POST}}}".replace("POST", POST)))


def test_check_warns_of_a_write_that_a_resume_would_send_again():
    flow = "steps: {a: {POST, undo: {POST}}, b: {POST, json: '{{ steps.a.output }}'}, c: {POST}}"
    (risk,) = find_risks(load_flow(flow_data(flow.replace("POST", POST))))
    assert "a resume sends `b` again" in str(risk)

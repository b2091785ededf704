import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.child_flows import with_children
from surefoot.flow.document import Document
from surefoot.flow.loading import check_flow
from tests.support.flows import flow_data

PAY = flow_data(
    "name: pay\ninputs: {cents: {type: integer, required: true}}\nsteps: {a: {type: set, value: '{{ input.note }}'}}"
)
DEPLOYED = {"pay": PAY, "back": flow_data("name: back\nsteps: {a: {type: flow, flow: test}}")}
DEPLOYED |= {f"d{n}": flow_data(f"name: d{n}\nsteps: {{a: {{type: flow, flow: d{n + 1}}}}}") for n in range(10)}
DEPLOYED["d10"] = flow_data("name: d10\nsteps: {a: {type: stop}}")


def link(source, **options):
    return with_children(check_flow(source), check_flow, DEPLOYED, **options)


def calling(keys):
    return Document(flow_data(f"steps: {{a: {{type: flow, {keys}}}}}"))


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("flow: pai", "no flow `pai` is deployed. Did you mean `pay`"),
        ("flow: back", "a cycle: `test` runs `back` runs `test`"),
        ("flow: d0", "deeper than the limit of 10"),
        ("flow: '{{ input.x }}'", "cannot hold an expression"),
        ("flow: pay", "pay requires the input `cents`"),
        ("flow: pay, input: {cents: many}", "input.cents: must be a whole number"),
        ("flow: pay, input: {cents: 1, cent: 2}", "pay has no input `cent`"),
        ("flow: pay, input: {cents: '{{ secrets.A }}'}", "the secret A cannot be used here"),
        (f"flow: '{__file__}'", "did not come with this flow"),
    ],
)
def test_a_bad_call_is_refused(keys, problem):
    with pytest.raises(FlowError, match=problem):
        link(calling(keys))


@pytest.mark.parametrize(
    "keys", ["flow: d1", "flow: pay, input: {cents: '{{ 1 }}', note: read}", "flow: pay, input: '{{ input }}'"]
)
def test_a_good_call_is_accepted(keys):
    assert link(calling(keys)).children.keys() == {"a"}


def test_a_flow_without_a_folder_keeps_its_earlier_files():
    loaded = link(calling("flow: pay.yaml, input: {cents: 1}"), earlier={"flow_files": {"pay.yaml": PAY}})
    assert loaded.document.data["flow_files"] == {"pay.yaml": PAY}


def test_a_path_starts_from_the_file_that_names_it_and_a_problem_is_shown_there(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "top.yaml").write_text("name: top\nsteps: {a: {type: flow, flow: lib/mid.yaml}}")
    (tmp_path / "lib/mid.yaml").write_text("name: mid\nsteps: {a: {type: flow, flow: leaf.yaml}}")
    (tmp_path / "lib/leaf.yaml").write_text("name: leaf\nsteps:\n  a: {type: sett}")
    with pytest.raises(FlowError, match=r"lib/leaf\.yaml:3: "):
        link(tmp_path / "top.yaml")

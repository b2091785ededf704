from itertools import combinations, count

from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.flow.authoring.layout import lay_out
from surefoot.flow.loading import load_flow


@st.composite
def blocks(draw, numbers, visible=(), depth=0):
    steps = {}
    for _ in range(draw(st.integers(1, 5 - depth))):
        earlier = [*visible, *steps]
        some = st.lists(st.sampled_from(earlier), max_size=2) if earlier else st.just([])
        inner = blocks(numbers, earlier, depth + 1)
        kind = draw(st.sampled_from(["set", "set", "loop", "path"] if depth < 2 else ["set"]))
        if kind == "loop":
            step = {"range": [1, 2], "steps": draw(inner)}
        elif kind == "path":
            step = {"branches": {"yes": {"when": True, "steps": draw(inner)}, "no": {}}}
        else:
            step = {"value": [f"{{{{ steps.{name}.status }}}}" for name in draw(some)]}
        steps[f"s{next(numbers)}"] = {"type": kind} | step | ({"needs": draw(some)} if draw(st.booleans()) else {})
    return steps


@settings(max_examples=50)
@given(st.data())
def test_nothing_overlaps_and_a_step_is_below_what_the_engine_has_it_wait_for(data):
    definition = {"name": "test", "steps": data.draw(blocks(count()))}
    drawing, vertices = lay_out(definition), load_flow(definition).graph.vertices
    boxes = [shape for shape in drawing.shapes if shape.kind != "frame"]
    steps = {shape.name: shape for shape in boxes if shape.kind == "step"}
    assert set(steps) == set(vertices) == {line.to for line in drawing.lines} - {None}
    for name, vertex in vertices.items():
        assert all(steps[other].y < steps[name].y for other in vertex.waits_for)
    for a, b in combinations(boxes, 2):
        assert a.x + a.width <= b.x or b.x + b.width <= a.x or a.y + a.height <= b.y or b.y + b.height <= a.y
    assert all(0 <= box.x <= drawing.width - box.width and box.y + box.height <= drawing.height for box in boxes)

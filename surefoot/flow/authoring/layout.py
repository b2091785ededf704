"""Places a flow's steps for drawing, from the top down. Like the outline, it needs no plugins and no valid flow."""

import contextlib
import graphlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import mean
from typing import Literal, TypeAlias

from surefoot.flow.expressions import compile_template
from surefoot.flow.fields import expressions_in
from surefoot.flow.outline import SECTIONS, Entry, outline
from surefoot.flow.values import Json, KeyPath, leaves

Point: TypeAlias = tuple[float, float]
STEP_WIDTH, STEP_HEIGHT = 248, 56
_LABEL_WIDTH, _LABEL_HEIGHT = 200, 26
_ROW_GAP, _COLUMN_GAP, _PADDING = 34, 24, 26


@dataclass(frozen=True)
class Shape:
    kind: Literal["step", "frame", "branch", "section"]  # a frame is around the steps of a loop, or those that notify
    name: str
    path: KeyPath  # of the step, or of the block of steps that a label heads
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    to: str | None = None  # the step that it points at
    is_return: bool = False


@dataclass
class Drawing:
    """A part of the graph. Lines enter at the middle of its top edge, and leave at the middle of its bottom edge."""

    width: float = 0
    height: float = 0
    shapes: list[Shape] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    @property
    def extent(self) -> tuple[float, float]:
        """The leftmost and rightmost x in use. An asymmetric drawing's `width` is more than this range."""
        edges = [x for shape in self.shapes for x in (shape.x, shape.x + shape.width)]
        edges += (x for line in self.lines for x, _ in line.points)
        return min(edges), max(edges)

    def place(self, part: "Drawing", middle: float, top: float) -> None:
        left = middle - part.width / 2
        self.shapes += (replace(shape, x=shape.x + left, y=shape.y + top) for shape in part.shapes)
        self.lines += (replace(line, points=[(x + left, y + top) for x, y in line.points]) for line in part.lines)
        self.height = max(self.height, top + part.height)


@dataclass(eq=False)
class _Cell:
    """A slot in a row, which holds a step or a line that passes through."""

    part: Drawing
    step: str | None = None
    after: "list[_Cell]" = field(default_factory=list)
    middle: float = 0


def lay_out(definition: Json) -> Drawing:
    """`definition` must have an outline."""
    sections = [
        _block(definition, (name,), _single("section", name, (name,))) for name in SECTIONS if definition.get(name)
    ]
    whole = Drawing(max(section.width for section in sections))
    for section in sections:
        whole.place(section, whole.width / 2, whole.height and whole.height + 2 * _ROW_GAP)
    left, right = whole.extent
    trimmed = Drawing(right - left)
    trimmed.place(whole, whole.width / 2 - left, 0)
    return trimmed


def _single(kind: Literal["step", "branch", "section"], name: str, path: KeyPath) -> Drawing:
    size = (STEP_WIDTH, STEP_HEIGHT) if kind == "step" else (_LABEL_WIDTH, _LABEL_HEIGHT)
    return Drawing(*size, [Shape(kind, name, path, 0, 0, *size)])


def _step(definition: Json, entry: Entry) -> Drawing:
    head = _single("step", entry.id, entry.path)
    if entry.type == "loop" or entry.notify:
        body = _block(definition, (*entry.path, "notify" if entry.notify else "steps"), head, joins=True)
        frame = Drawing(body.width + 2 * _PADDING, body.height + _PADDING / 2)
        left, right = (x + _PADDING for x in body.extent)
        middle, side, top, end = frame.width / 2, left - _PADDING / 2, STEP_HEIGHT * 0.75, body.height - 8
        size = (right - left + 2 * _PADDING, frame.height - STEP_HEIGHT / 2)
        frame.shapes.append(Shape("frame", entry.id, entry.path, left - _PADDING, STEP_HEIGHT / 2, *size))
        frame.place(body, middle, 0)
        way_back = [(middle, end), (side, end), (side, top), (middle - STEP_WIDTH / 2, top)]
        frame.lines += [] if entry.notify else [Line(way_back, is_return=True)]
        frame.lines.append(Line([(middle, body.height), (middle, frame.height)]))
        return frame
    if entry.type == "path" and entry.written["branches"]:
        start = _Cell(head)
        blocks = {name: (*entry.path, "branches", name, "steps") for name in entry.written["branches"]}
        branches = [_block(definition, at, _single("branch", name, at), joins=True) for name, at in blocks.items()]
        cells = [_Cell(branch, after=[start]) for branch in branches]
        return _stack([[start], cells, [_Cell(Drawing(), after=cells)]])
    return head


def _block(definition: Json, path: KeyPath, head: Drawing, *, joins: bool = False) -> Drawing:
    """Puts each step in the row below the last step that it waits for. With `joins`, open ends meet at the bottom."""
    section = [entry for entry in outline(definition) if entry.path[: len(path)] == path]
    own = {entry.id: entry for entry in section if entry.path[:-1] == path}
    start = _Cell(head)
    rows, row_of, cells = [[start]], {start: 0}, dict[str, _Cell]()

    def add(cell: _Cell, awaited: list[_Cell]) -> None:
        row_of[cell] = max(row_of[other] for other in awaited) + 1
        if row_of[cell] == len(rows):
            rows.append([])
        for other in awaited:
            for passed in rows[row_of[other] + 1 : row_of[cell]]:
                passed.append(other := _Cell(Drawing(), after=[other]))
            cell.after.append(other)
        rows[row_of[cell]].append(cell)

    waits = _transitive_reduction(_waits(definition, section, len(path)))
    for name, awaited in waits.items():
        cells[name] = _Cell(_step(definition, own[name]), name)
        add(cells[name], [cells[other] for other in awaited] or [start])
    followed = {other for awaited in waits.values() for other in awaited}
    ends = [cell for name, cell in cells.items() if name not in followed]
    if joins and (len(ends) > 1 or head.shapes[0].kind == "step"):
        add(_Cell(Drawing()), ends or [start])
    return _stack(rows)


def _waits(definition: Json, entries: list[Entry], depth: int) -> dict[str, list[str]]:
    """The rule of `Graph`, for one block: a step waits for what it, or a step in it, needs or reads."""
    owners = {entry.id: str(entry.path[depth]) for entry in entries}
    waits: dict[str, list[str]] = {}
    for entry in entries:
        if len(entry.path) == depth + 1:
            waits[entry.id] = list(waits)[-1:] if entry.written.get("needs") is None else []
        owner = str(entry.path[depth])
        waits[owner] += (
            owners[name] for name in _referenced_steps(definition, entry) if owners.get(name, owner) != owner
        )
    return waits


def _referenced_steps(definition: Json, entry: Entry) -> Iterator[str]:
    own = [value for key, value in entry.written.items() if key not in ("steps", "branches", "description")]
    own += (branch.get("when") for branch in (entry.written["branches"].values() if entry.type == "path" else ()))
    used = [name for path, name in leaves(entry.written) if path[-1] == "connection" and len(path) < 3]
    own += (value for path, value in leaves(definition.get("connections")) if path and path[0] in used)
    yield from (str(name) for _, name in leaves(entry.written.get("needs") or []))
    for _, text in expressions_in(own):
        with contextlib.suppress(ValueError):  # a draft
            reads = compile_template(text).reads
            yield from (read.step for read in reads if read.step and read.path[2:3] != ("url",))


def _transitive_reduction(waits: dict[str, list[str]]) -> dict[str, list[str]]:
    """Sorts the steps into running order, and drops each wait that other waits imply."""
    try:
        order = list(graphlib.TopologicalSorter(waits).static_order())
    except graphlib.CycleError:  # a draft
        return {name: [above] if above else [] for above, name in pairwise(["", *waits])}
    before: dict[str, set[str]] = {}
    nearest = {}
    for name in order:
        implied = set[str]().union(*(before[other] for other in waits[name]))
        nearest[name] = [other for other in dict.fromkeys(waits[name]) if other not in implied]
        before[name] = implied | set(waits[name])
    return nearest


def _stack(rows: list[list[_Cell]]) -> Drawing:
    for row in rows[1:]:
        _spread(row)
    if len(rows[-1]) == 1 and not rows[-1][0].part.width:
        rows[-1][0].middle = 0
    whole = Drawing(2 * max(abs(cell.middle) + cell.part.width / 2 for row in rows for cell in row))
    ends: dict[_Cell, list[Point]] = {}
    for row in rows:
        forks = any(other.middle != cell.middle for cell in row for other in cell.after)
        is_join = not any(cell.part.height for cell in row)
        top = whole.height and whole.height + _ROW_GAP + (26 if forks else -10 if is_join else 0)
        bottom = top + max(cell.part.height for cell in row)
        for cell in row:
            whole.place(cell.part, x := whole.width / 2 + cell.middle, top)
            whole.lines += (Line([*ends[other], (x, top)], cell.step) for other in cell.after)
            ends[cell] = [(x, top + cell.part.height), (x, bottom)]
    return whole


def _spread(row: list[_Cell]) -> None:
    """Centres each cell under those that it follows. Cells that would overlap move as one group."""
    wanted = {cell: mean(other.middle for other in cell.after) for cell in row}
    offsets, edge = dict[_Cell, float](), 0.0
    groups: list[list[_Cell]] = []

    def shift(group: list[_Cell]) -> float:
        return sum(wanted[cell] - offsets[cell] for cell in group) / len(group)

    for cell in sorted(row, key=wanted.__getitem__):
        offsets[cell], edge = edge + cell.part.width / 2, edge + cell.part.width + _COLUMN_GAP
        groups.append([cell])
        while len(groups) > 1 and shift(groups[-2]) > shift(groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    for group in groups:
        moved = shift(group)
        for cell in group:
            cell.middle = round(offsets[cell] + moved)

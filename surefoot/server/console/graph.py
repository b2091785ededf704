"""What the graph's template needs: the layout, its lines as SVG paths, and a caption for each step."""

import re
import threading
from dataclasses import dataclass
from itertools import pairwise

from cachetools import LRUCache, cached

from surefoot.flow.authoring.layout import Drawing, Line, lay_out
from surefoot.flow.outline import Entry, outline
from surefoot.flow.steps.child_flow import names_file
from surefoot.flow.triggers import format_trigger
from surefoot.flow.values import Json, as_text, digest, dump

_ARROW_LENGTH = 8
_CAPTION_KEYS = ("collection", "duration", "key", "file", "model", "flow")


@dataclass(frozen=True)
class Picture:
    drawing: Drawing
    steps: dict[str, Entry]
    start: str

    @staticmethod
    def caption(entry: Entry) -> str:
        """Every role sees the caption, so it omits the parts of a URL that could hold a credential."""
        written = entry.written
        if entry.type == "http":
            address = re.sub(r"^\w+://(?:[^/]*@)?([^/?#]*).*|\?.*", r"\1", as_text(written.get("url") or ""))
            return f"{as_text(written.get('method', 'GET')).upper()} {re.sub(r'{{.*?}}', '{…}', address)}"
        detail = next((as_text(written[key]) for key in _CAPTION_KEYS if written.get(key)), None)
        return f"{entry.type} · {re.sub(r'{{.*?}}', '{…}', detail)}" if detail else entry.type

    @staticmethod
    def condition(entry: Entry) -> str:
        return "When " + re.sub(r"^\s*{{\s*|\s*}}\s*$", "", as_text(entry.written.get("when")))

    @staticmethod
    def notes(entry: Entry) -> str:
        """Says whether the step has an undo, and steps that notify."""
        undo = entry.written.get("undo")
        if entry.notify:
            return "Notifies, undo" if undo else "Notifies"
        return f"Undo: {as_text(undo.get('type'))}" if isinstance(undo, dict) else ""

    @staticmethod
    def called_flow(entry: Entry) -> str | None:
        """The name of the deployed flow that the step runs."""
        name = entry.written.get("flow") if entry.type == "flow" else None
        return name if isinstance(name, str) and not names_file(name) else None

    @staticmethod
    def path(line: Line) -> str:
        """Each line that changes column gets a curve of its own, so that lines which cross can be told apart."""
        parts = ["M{:g},{:g}".format(*line.points[0])]
        for (x, y), (next_x, next_y) in pairwise(line.points):
            if x != next_x and y != next_y:
                end = next_y - _ARROW_LENGTH
                bend = (end - y) * min(0.4 + abs(next_x - x) / 400, 0.9)
                parts.append(f"C{x:g},{y + bend:g} {next_x:g},{end - bend:g} {next_x:g},{end:g}")
            parts.append(f"L{next_x:g},{next_y:g}")
        return " ".join(parts)


@cached(LRUCache(16), key=lambda definition, start=None: (digest(dump(definition)), start), lock=threading.Lock())
def draw(definition: Json, start: str | None = None) -> Picture:
    """`start` is the label on the arrow into the first step. The default is the flow's trigger.

    The last pictures are kept, since a live page asks for the same one every second.
    """
    try:
        start = start or format_trigger(definition.get("trigger"))
    except (AttributeError, ValueError):  # a draft's trigger may be invalid
        start = "trigger"
    return Picture(lay_out(definition), {entry.id: entry for entry in outline(definition)}, start)

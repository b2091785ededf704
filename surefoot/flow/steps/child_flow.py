"""The step that runs another flow."""

from typing import Annotated, Literal

from pydantic import Field

from surefoot.flow.expressions import has_expression
from surefoot.flow.fields import Pairs, PlainText, require
from surefoot.flow.steps.base import Step

_FIXED = "must be a flow's name or a path, and cannot hold an expression. To choose between flows, use a `path` step"


def names_file(flow: str) -> bool:
    return "/" in flow or flow.lower().endswith((".yaml", ".yml", ".json"))


class FlowStep(Step):
    """Runs another flow, and gives its output."""

    expression_keys = ("input",)

    type: Literal["flow"] = "flow"
    flow: Annotated[PlainText, require(lambda text: text.isprintable() and text and not has_expression(text), _FIXED)]
    """The name of a deployed flow, or the path of a flow file from this one."""
    input: Pairs = Field(default_factory=dict)
    """What that flow reads as `input`."""

    @property
    def names_file(self) -> bool:
        return names_file(self.flow)

    @property
    def is_write(self) -> bool:
        """The other flow may write, if not now then in its next version."""
        return True

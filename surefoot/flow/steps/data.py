"""The steps that shape and keep values: `set`, `filter`, `get_value` and `set_value`."""

from collections.abc import Iterable
from typing import Literal

from surefoot.flow.fields import Condition, Items, Structure, Text
from surefoot.flow.steps.base import Expressions, Step


class SetStep(Step):
    """Gives a value a name."""

    expression_keys = ("value",)

    type: Literal["set"] = "set"
    value: Structure
    """Text, a number, a list or a mapping, which may hold expressions."""


class FilterStep(Step):
    """Keeps the items for which a condition holds."""

    type: Literal["filter"] = "filter"
    items: Items
    """A list, or an expression that gives one."""
    where: Condition = True
    """A condition over `item`."""
    continue_on_empty: bool = False
    """Unless this is set, an empty result ends the iteration or the run."""

    def expressions(self) -> Iterable[Expressions]:
        return [Expressions(("items",), self.items), Expressions(("where",), self.where, adds=("item",))]


class GetValueStep(Step):
    """Reads a value that the flow keeps across runs."""

    expression_keys = ("key", "default")

    type: Literal["get_value"] = "get_value"
    key: Text
    """The name under which the value is kept."""
    default: Structure = None
    """What the step gives if no value is kept under the key."""


class SetValueStep(Step):
    """Keeps a value for later runs of the flow."""

    expression_keys = ("key", "value")

    type: Literal["set_value"] = "set_value"
    key: Text
    """The name under which the value is kept."""
    value: Structure
    """What to keep."""

    @property
    def can_be_undo(self) -> bool:
        return True

"""The steps that steer a run: `path`, `loop`, `wait` and `stop`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, WithJsonSchema, field_validator, model_validator

from surefoot.flow import limits
from surefoot.flow.fields import (
    AnyCase,
    Condition,
    Count,
    Identifier,
    Items,
    Model,
    Structure,
    Text,
    is_one_expression,
    parsed_by,
    refusal,
)
from surefoot.flow.steps.base import Expressions, InnerSteps, QueueingStep, Step, Steps
from surefoot.flow.times import parse_duration

RUN_NAMES = ("input", "trigger", "steps", "run", "now", "secrets")
_TAKEN_NAMES = (*RUN_NAMES, "index", "error", "response", "loop", "true", "false", "none", "null")


class Branch(Model):
    when: Condition | None = None
    """The first branch for which this is true runs. The last may leave it out."""
    steps: Steps = Field(default_factory=dict)
    """The steps that run if this branch is taken."""


class PathStep(Step):
    """Runs the first branch whose condition holds."""

    takes_on_error = False
    type: Literal["path"] = "path"
    branches: dict[Identifier, Branch] = Field(min_length=1)
    """The branches, in the order in which they are tested."""

    @model_validator(mode="after")
    def _require_conditions(self) -> Self:
        for name, branch in list(self.branches.items())[:-1]:
            if branch.when is None:
                raise refusal("only the last branch may leave out `when`", "branches", name)
        return self

    def expressions(self) -> Iterable[Expressions]:
        return [Expressions(("branches", name, "when"), branch.when) for name, branch in self.branches.items()]

    def inner_steps(self) -> Iterable[InnerSteps]:
        return [InnerSteps(name, ("branches", name, "steps"), branch.steps) for name, branch in self.branches.items()]


class LoopStep(QueueingStep):
    """Runs its steps once for each item."""

    type: Literal["loop"] = "loop"
    items: Items | None = None
    """A list, or an expression that gives one."""
    range: Items | None = None
    """`[first, last]`, both included."""
    item_name: str = Field("item", alias="as")
    """The name by which the steps read the item."""
    concurrency: Count = Field(1, ge=1, le=limits.LOOP_CONCURRENCY)
    """How many iterations may be under way at once."""
    steps: Steps = Field(min_length=1)
    """The steps that run for each item."""
    result: Structure = None
    """What an iteration adds to `results`. The default is its last step's output."""
    on_item_error: AnyCase[Literal["stop", "queue"]] = "stop"
    """With `queue`, an iteration that fails goes to the error queue, and the loop goes on."""

    @field_validator("item_name")
    @classmethod
    def _require_free_name(cls, name: str) -> str:
        if not name.isidentifier() or name in _TAKEN_NAMES:
            raise ValueError(f"`{name}` cannot name the item. Choose a word that expressions do not already use")
        return name

    @field_validator("range")
    @classmethod
    def _require_two_bounds(cls, bounds: Any) -> Any:
        if isinstance(bounds, list):
            if len(bounds) != 2 or not all(type(bound) is int or is_one_expression(bound) for bound in bounds):
                raise ValueError("must be two whole numbers, such as [1, 3]")
            if all(type(bound) is int for bound in bounds) and bounds[1] - bounds[0] >= limits.LOOP_ITEMS:
                raise ValueError(f"is past the limit of {limits.LOOP_ITEMS:,} items in a loop")
        return bounds

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.items is None) == (self.range is None):
            raise ValueError("a loop takes either `items` or `range`")
        return self

    @property
    def queues(self) -> bool:
        return self.on_item_error == "queue"

    @property
    def absorbs_failures(self) -> bool:
        return self.queues or super().absorbs_failures

    @property
    def has_result(self) -> bool:
        return "result" in self.model_fields_set

    def expressions(self) -> Iterable[Expressions]:
        yield Expressions(("items",), self.items)
        yield Expressions(("range",), self.range)
        yield Expressions(("trace_key",), self.trace_key, adds=(self.item_name, "record"))
        yield Expressions(("result",), self.result, adds=(self.item_name, "index"), after_inner_steps=True)

    def inner_steps(self) -> Iterable[InnerSteps]:
        return [InnerSteps("", ("steps",), self.steps)]


class WaitStep(Step):
    """Pauses, on a durable timer."""

    expression_keys = ("duration",)

    type: Literal["wait"] = "wait"
    duration: Annotated[
        Structure, parsed_by(parse_duration, unless_expression=True), WithJsonSchema({"type": ["string", "number"]})
    ]
    """Such as 30s, 5m or 2h."""


class StopStep(Step):
    """Leaves the innermost loop, or ends the run."""

    expression_keys = ("fail", "reject")
    takes_on_error = False
    type: Literal["stop"] = "stop"
    fail: Text | None = None
    """If this is set, the step fails with this message."""
    reject: Text | None = None
    """Like `fail`, for a business answer such as "out of stock". It never counts toward pausing the flow."""

    @field_validator("fail", "reject", mode="before")
    @classmethod
    def _require_message(cls, message: Any, info: ValidationInfo) -> Any:
        if isinstance(message, bool):
            raise ValueError(f"must be a message. Leave `{info.field_name}` out to stop without failing")
        return message

    @model_validator(mode="after")
    def _refuse_two_messages(self) -> Self:
        if self.fail is not None and self.reject is not None:
            raise refusal("a `stop` takes either `fail` or `reject`", "reject")
        return self

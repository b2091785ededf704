"""What all step types share, and how a step's `type` picks its model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from surefoot.flow.errors import suggest
from surefoot.flow.extras import require_extra
from surefoot.flow.fields import AnyCase, Condition, Duration, Identifier, Model, PlainText, Text, refusal
from surefoot.flow.plan import Effect
from surefoot.flow.retry import EffectField, Retry, RetryField
from surefoot.flow.retry_rule import RetryRule
from surefoot.flow.values import Json, KeyPath, kind_of

OnError: TypeAlias = Literal["stop", "skip", "continue"]
Needs: TypeAlias = Annotated[
    list[Identifier] | None, BeforeValidator(lambda ids: [ids] if isinstance(ids, str) else ids)
]
NOT_IN_UNDO = {"needs", "when", "on_error", "disabled", "renamed_from", "undo"}
STEP_PLACEHOLDER = {"$comment": "any step"}  # schema.py puts the catalog's types in its place


@dataclass(frozen=True)
class Expressions:
    """A part of a step that may hold expressions."""

    path: KeyPath
    value: Json
    adds: tuple[str, ...] = ()  # extra names that only this part can read
    is_sent: bool = False  # only what is sent may read secrets
    after_inner_steps: bool = False


@dataclass(frozen=True)
class InnerSteps:
    name: str
    path: KeyPath
    steps: "Mapping[str, Step]"


def _validate_step(value: Any, info: ValidationInfo) -> "Step":
    from surefoot.flow.steps import BUILT_IN  # imported late, since the built-in types import this module

    if isinstance(value, Step):
        return value
    if not isinstance(value, dict):
        raise ValueError(f"a step must be a mapping with a `type`, not {kind_of(value)}")
    catalog: Catalog = info.context or BUILT_IN
    if "type" not in value:
        raise ValueError(f"the step needs a `type`. {suggest('', catalog)}")
    name = str(value["type"]).lower()
    if name not in catalog:
        raise refusal(f"unknown step type `{value['type']}`. {suggest(name, catalog)} Plugins add more.", "type")
    if extra := catalog[name].extra:
        require_extra(extra)
    return catalog[name].model_validate(value | {"type": name}, context=info.context)


def _dump_step(step: "Step") -> dict[str, Any]:
    return {"type": step.type} | step.model_dump(by_alias=True, exclude_unset=True)


_PICK_MODEL, _DUMP = PlainValidator(_validate_step), PlainSerializer(_dump_step)


class Step(Model):
    takes_on_error: ClassVar[bool] = True
    can_be_hook: ClassVar[bool] = False
    is_plugin: ClassVar[bool] = False
    moves_files: ClassVar[bool] = False  # its connection is a file server
    connection_type: ClassVar[str] = "http"  # unless it moves files or has a query
    needs_base_url: ClassVar[bool] = False  # in its connection, which must not sign in wherever data points
    extra: ClassVar[str | None] = None  # the optional dependency group that it needs
    expression_keys: ClassVar[tuple[str, ...]] = ()  # may hold expressions, which may not read secrets
    sent_keys: ClassVar[tuple[str, ...]] = ()  # may hold expressions that read secrets, since the value is sent

    type: str
    description: PlainText | None = None
    """A note for people, which changes nothing."""
    needs: Needs = None
    """The steps that this one depends on. Without it, the step starts after the one above."""
    on_error: AnyCase[OnError] = "stop"
    """What happens when the step has failed and its retries are used up."""
    when: Condition | None = None
    """If this is false, the step is skipped, and so are its dependants."""
    disabled: bool = False
    """Skips the step and its dependants."""
    renamed_from: Identifier | None = None
    """The step's previous id. Its errors, unknown outcomes and finished work carry over to the new id."""
    undo: "Annotated[Step, _PICK_MODEL, _DUMP, WithJsonSchema(STEP_PLACEHOLDER)] | None" = None
    """A step that takes this one back, if this one has succeeded and the run then fails or is cancelled."""

    @model_validator(mode="after")
    def _refuse_on_error(self) -> Self:
        if not self.takes_on_error and "on_error" in self.model_fields_set:
            raise refusal(f"a `{self.type}` step does not take `on_error`", "on_error")
        return self

    @model_validator(mode="after")
    def _require_plain_undo(self) -> Self:
        if self.undo and not self.undo.can_be_undo:
            raise refusal("an undo is one call, such as `http`, `sql` or a plugin, or a `set_value`", "undo")
        if self.undo and (key := min(self.undo.model_fields_set & NOT_IN_UNDO, default=None)):
            raise refusal(f"`{key}` does not belong in an undo", "undo", key)
        return self

    def refuse_step_keys(self, part: str, *more: str, owner: str = "an export") -> Self:
        """For a step's model that is used as a part of another step, where the keys of a whole step have no meaning."""
        refused = {"needs", "on_error", "when", "disabled", "renamed_from", "undo", *more}
        if key := min(self.model_fields_set & refused, default=None):
            raise refusal(f"`{key}` does not belong in {owner}'s {part}", key)
        return self

    def expressions(self) -> Iterable[Expressions]:
        for name in (*self.sent_keys, *self.expression_keys):
            key = type(self).model_fields[name].alias or name
            yield Expressions((key,), getattr(self, name), is_sent=name in self.sent_keys)

    def all_expressions(self) -> list[Expressions]:
        """Those of its type, and the `when` that any step may have."""
        return [Expressions(("when",), self.when), *self.expressions()]

    def overrides(self) -> Iterable[tuple[str, str]]:
        """Each key that a plugin has taken from Surefoot, with a message that says so."""
        return ()

    def inner_steps(self) -> Iterable[InnerSteps]:
        return ()

    def calls(self) -> "Mapping[KeyPath, Step]":
        """Returns the parts of the step that may use a connection, by their paths."""
        return {(): self}

    def connection_name(self) -> str | None:
        return getattr(self, "connection", None)

    @property
    def sql_call(self) -> "Step | None":
        """The `sql` step that it runs, if its connection is a database."""
        return None

    @property
    def absorbs_failures(self) -> bool:
        """Whether the run goes on when this step, or a step inside it, fails."""
        return self.on_error != "stop"

    @property
    def is_write(self) -> bool:
        return False

    @property
    def can_be_undo(self) -> bool:
        return False


class EffectStep(Step):
    """A step that reaches outside Surefoot, and so has an effect and retries."""

    usual_effect: ClassVar[Effect]  # a type whose effect depends on its keys overrides `default_effect` instead

    effect: EffectField | None = None
    """Whether the step is a read, an idempotent write or a write. This decides which failures are retried."""
    retry: RetryField = Field(default_factory=Retry)
    """Which failures are tried again, and after how long."""

    def default_effect(self) -> Effect:
        return self.usual_effect

    @property
    def actual_effect(self) -> Effect:
        return self.effect or self.default_effect()

    @property
    def is_write(self) -> bool:
        return self.actual_effect is not Effect.READ

    @property
    def can_be_undo(self) -> bool:
        return not self.has_pages

    @property
    def retry_rule(self) -> RetryRule:
        return RetryRule(self.actual_effect, self.retry.timing)

    @property
    def can_verify(self) -> bool:
        return False

    @property
    def has_pages(self) -> bool:
        return False


class QueueingStep(Step):
    """A step that can put records in the error queue."""

    trace_key: Text | None = None
    """Identifies a record in the error queue. The default is its key in the collection, or else its `id`."""
    auto_retry: Annotated[list[Duration], BeforeValidator(lambda waits: [] if waits is False else waits)] = Field(
        default_factory=lambda: [60.0, 300.0, 1800.0, 7200.0], max_length=4
    )
    """The waits before the automatic retries of an intermittent error."""


Catalog: TypeAlias = Mapping[str, type[Step]]
AnyStep: TypeAlias = Annotated[Step, _PICK_MODEL, _DUMP, WithJsonSchema(STEP_PLACEHOLDER)]
Steps: TypeAlias = dict[Identifier, AnyStep]

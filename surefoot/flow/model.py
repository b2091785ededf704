"""A whole flow."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from surefoot.flow.fields import Identifier, Model, PlainText, PositiveDuration, Structure
from surefoot.flow.steps import Steps
from surefoot.flow.steps.http import Connection


class Input(Model):
    required: bool = False
    default: Any = None
    description: PlainText | None = None

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set


def _empty_for_null(value: Any) -> Any:
    return {} if value is None else value


_MayBeBlank = BeforeValidator(_empty_for_null)


class Flow(Model):
    """A Surefoot flow."""

    name: PlainText
    description: PlainText | None = None
    timeout: PositiveDuration = 600.0
    """The run's limit."""
    inputs: Annotated[dict[str, Annotated[Input, _MayBeBlank]], _MayBeBlank] = Field(default_factory=dict)
    connections: Annotated[dict[Identifier, Connection], _MayBeBlank] = Field(default_factory=dict)
    steps: Steps = Field(min_length=1)
    on_failure: Annotated[Steps, _MayBeBlank] = Field(default_factory=dict)
    """Steps that run when the run fails. They read its `error`."""
    output: Structure = None

    @field_validator("name")
    @classmethod
    def _require_plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .-]{0,99}(?<! )", name):
            raise ValueError("a flow's name is up to 100 letters, digits, spaces, _ . and -, such as order-sync")
        return name

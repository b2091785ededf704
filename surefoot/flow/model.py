"""The model of a whole flow file."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from surefoot.flow.concurrency import Concurrency
from surefoot.flow.expressions import compile_template
from surefoot.flow.fields import (
    Count,
    Identifier,
    Model,
    PlainText,
    PositiveDuration,
    Structure,
    expressions_in,
    refusal,
    require,
)
from surefoot.flow.inputs import Input
from surefoot.flow.steps import Steps
from surefoot.flow.steps.connection import Connection
from surefoot.flow.triggers import Trigger
from surefoot.flow.variables import Vars, unknown_var

_NAME = re.compile(r"\w[\w .-]{0,99}(?<! )")
_NAME_RULE = "a flow's name is up to 100 letters, digits, spaces, _ . and -, such as order-sync"
_MayBeBlank = BeforeValidator(lambda value: {} if value is None else value)


class Flow(Model):
    """A Surefoot flow."""

    name: Annotated[PlainText, require(_NAME.fullmatch, _NAME_RULE)]
    """What the flow is deployed and run as."""
    description: PlainText | None = None
    """A note for people, which changes nothing."""
    timeout: PositiveDuration = 600.0
    """The longest that a run may take."""
    undo_timeout: PositiveDuration = 600.0
    """The longest that undoing a run may take."""
    trigger: Trigger | None = None
    """What starts the flow once it is deployed."""
    concurrency: Concurrency | None = None
    """Makes runs take turns."""
    pause_after: Count = Field(4, ge=0, le=1_000_000)
    """After this many scheduled or webhook runs have failed in a row, the flow is paused. 0 never pauses."""
    auto_resolve: bool = True
    """Retries intermittent errors, and resolves a record's older errors when it succeeds or fails again."""
    inputs: Annotated[dict[str, Annotated[Input, _MayBeBlank]], _MayBeBlank] = Field(default_factory=dict)
    """What a run can be given, read as `input.NAME`."""
    vars: Annotated[Vars, _MayBeBlank] = Field(default_factory=dict)
    """Constants, read as `vars.NAME`. The environment variable SUREFOOT_VAR_NAME overrides one."""
    connections: Annotated[dict[Identifier, Connection], _MayBeBlank] = Field(default_factory=dict)
    """The servers that its steps call, by name."""
    steps: Steps = Field(min_length=1)
    """The steps, by id."""
    on_failure: Annotated[Steps, _MayBeBlank] = Field(default_factory=dict)
    """Steps that run when the run fails. They read its `error`."""
    on_pause: Annotated[Steps, _MayBeBlank] = Field(default_factory=dict)
    """Steps that run once when the flow is auto-paused. They read `reason` and `error`."""
    output: Structure = None
    """What a run that completes gives."""
    flow_files: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The content of the files that `flow` steps name, by path. Surefoot fills it in from disk."""

    @property
    def sections(self) -> dict[str, Steps]:
        """The flow's three groups of steps, in the order in which they run."""
        return {"steps": self.steps, "on_failure": self.on_failure, "on_pause": self.on_pause}

    @property
    def failures_to_pause(self) -> int:
        """Nobody would hear that an alert flow was paused, so one is only if it sets `pause_after`."""
        is_alert = self.trigger is not None and self.trigger.events is not None
        return 0 if is_alert and "pause_after" not in self.model_fields_set else self.pause_after

    @model_validator(mode="after")
    def _require_inputs_that_a_trigger_can_fill(self) -> Self:
        for name, spec in self.inputs.items():
            if self.trigger and spec.required and spec.default is None:
                raise refusal("a trigger gives no input, so this one needs a `default`", "inputs", name)
        return self

    @model_validator(mode="after")
    def _require_output_that_the_reply_reads(self) -> Self:
        if self.trigger and self.trigger.webhook and self.trigger.webhook.reply:
            for path, message in self.trigger.webhook.reply.unknown_outputs(self.output):
                raise refusal(message, "trigger", "webhook", "reply", *path)
        return self

    @model_validator(mode="after")
    def _require_vars_that_are_read_before_a_run(self) -> Self:
        for path, text in expressions_in(self.model_dump(by_alias=True, include={"trigger", "concurrency"})):
            template = compile_template(text) if "vars" in text else None
            for read in template.reads if template and "vars" not in template.own_names else ():
                if message := unknown_var(read, self.vars):
                    raise refusal(message, *path)
        return self

"""The steps that wait for a person or another system: `approval` and `callback`."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from surefoot.flow.fields import PositiveDuration, Text
from surefoot.flow.steps.base import InnerSteps, Step, Steps

NOTIFY = "notify"


class WaitingStep(Step):
    timeout: PositiveDuration = 7 * 24 * 3600.0
    """How long it waits. This time does not count toward the run's `timeout`."""
    notify: Steps = Field(default_factory=dict)
    """Steps that run when the wait begins. They can read this step's `url`."""

    def inner_steps(self) -> Iterable[InnerSteps]:
        return [InnerSteps(NOTIFY, (NOTIFY,), self.notify)]


class ApprovalStep(WaitingStep):
    """Waits until a person approves or rejects."""

    expression_keys = ("message",)

    type: Literal["approval"] = "approval"
    message: Text = ""
    """What the person is asked. It is shown as plain text."""


class CallbackStep(WaitingStep):
    """Waits for a POST to this step's `url`, which earlier steps can read."""

    type: Literal["callback"] = "callback"

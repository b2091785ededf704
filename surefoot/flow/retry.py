"""A step's `retry` and `effect` keys."""

import re
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, WithJsonSchema

from surefoot.flow import limits
from surefoot.flow.fields import AnyCase, Condition, Count, Duration, Model, PositiveDuration, word
from surefoot.flow.plan import Backoff, Effect


def _status_patterns(value: Any) -> list[str]:
    patterns = [str(status).lower() for status in (value if isinstance(value, list) else [value])]
    for pattern in patterns:
        if not re.fullmatch(r"[345](\d\d|xx)", pattern):
            raise ValueError(f"`{pattern}` is not an error status. Write one such as 429, or a class such as 5xx")
    return patterns


Statuses: TypeAlias = Annotated[
    list[str],
    BeforeValidator(_status_patterns),
    WithJsonSchema({"type": ["array", "integer", "string"], "items": {"type": ["integer", "string"]}}),
]
Shape: TypeAlias = AnyCase[Literal["exponential", "quadratic", "fixed"]]


class Retry(Model):
    max_attempts: Count = Field(4, ge=1, le=limits.ATTEMPTS)
    """How many attempts there may be, the first included."""
    initial_interval: Duration = 1.0
    """The wait before the first retry."""
    multiplier: float = Field(2.0, ge=1, le=1_000)
    """How much longer each exponential wait is than the one before."""
    max_interval: PositiveDuration = 60.0
    """The longest exponential wait."""
    max_elapsed: PositiveDuration = 900.0
    """No attempt starts later than this after the first."""
    statuses: Statuses | None = None
    """The statuses to try again. For a write, listing one states that it means "not applied"."""
    backoff: Shape = "exponential"
    """How the waits grow from one attempt to the next."""
    until: Condition | None = None
    """A 2xx reply is polled again until this is true of `response`."""

    @property
    def timing(self) -> Backoff:
        return Backoff(
            self.max_attempts, self.initial_interval, self.multiplier, self.max_interval, self.max_elapsed, self.backoff
        )

    def covers(self, status: int, effect: Effect) -> bool:
        default = [] if effect is Effect.WRITE else ["408", "429", "5xx"]
        patterns = default if self.statuses is None else self.statuses
        return status != 401 and (str(status) in patterns or f"{status // 100}xx" in patterns)


def retry_shorthand(value: Any) -> Any:
    return ({} if value else {"max_attempts": 1}) if isinstance(value, bool) else value


RetryField: TypeAlias = Annotated[Retry, BeforeValidator(retry_shorthand, json_schema_input_type=Retry | bool)]
EffectField: TypeAlias = Annotated[Effect, word(*Effect)]

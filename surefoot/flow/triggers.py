"""The models of a flow's `trigger`, which is a schedule, a webhook, or the events of other flows."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from surefoot.flow.cron import Cron
from surefoot.flow.events import EventKind
from surefoot.flow.expressions import has_expression
from surefoot.flow.fields import Duration, Model, PlainText, PositiveDuration, parsed_by, refusal, require, word
from surefoot.flow.times import format_duration, parse_duration, parse_zone
from surefoot.flow.values import Json
from surefoot.flow.webhooks import Webhook

_WholeSeconds = require(lambda s: s >= 1 and s % 1 == 0, "must be a whole number of seconds, and at least 1s")
_OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
_FlowName = Annotated[PlainText, require(lambda name: name and not has_expression(name), "must be the name of a flow")]


class Trigger(Model):
    cron: Annotated[PlainText, parsed_by(Cron)] | None = None
    """A five-field cron expression, with its Unix meaning."""
    timezone: Annotated[str, AfterValidator(lambda name: parse_zone(name).key)] = "UTC"
    """The zone of `cron`, such as Europe/Berlin."""
    every: Annotated[Duration, _WholeSeconds] | None = None
    """The time between runs, such as 10m."""
    webhook: Webhook | None = None
    """Each delivery to the flow's address starts a run."""
    events: Annotated[list[Annotated[EventKind, word(*EventKind)]], Field(min_length=1), _OneOrMore] | None = None
    """What happens to other flows that starts this one."""
    flows: Annotated[list[_FlowName], Field(min_length=1), _OneOrMore] | None = None
    """The flows whose `events` count. The default is all."""
    at_most_every: PositiveDuration | None = None
    """After a run, more of the same event from the same flow wait this long, and are gathered into one run."""

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.cron, self.every, self.webhook, self.events)) != 1:
            raise ValueError("a trigger takes exactly one of `cron`, `every`, `webhook` and `events`")
        if "timezone" in self.model_fields_set and self.cron is None:
            raise refusal("`timezone` goes with `cron`", "timezone")
        for key in ("flows", "at_most_every"):
            if getattr(self, key) and not self.events:
                raise refusal(f"`{key}` goes with `events`", key)
        return self

    @property
    def is_schedule(self) -> bool:
        return self.cron is not None or self.every is not None

    def next_firing(self, after: datetime) -> datetime | None:
        if self.every:  # Temporal counts intervals from the epoch
            return datetime.fromtimestamp((after.timestamp() // self.every + 1) * self.every, UTC)
        return Cron(self.cron).next_after(after, ZoneInfo(self.timezone)) if self.cron else None

    def risks(self) -> Iterable[tuple[str, str]]:
        """Yields each risk with the trigger's key that causes it."""
        if self.cron:
            for wall, count in Cron(self.cron).clock_changes(datetime.now(UTC), ZoneInfo(self.timezone)):
                change, effect = ("repeats", "fires twice") if count else ("skips", "does not fire for it")
                yield "cron", f"at {wall:%H:%M on %Y-%m-%d} daylight saving {change} it, so the flow {effect}"
        if self.webhook and self.webhook.credential and not has_expression(self.webhook.credential):
            yield "webhook", 'the credential is stored in clear. Write it as "{{ secrets.NAME }}"'


def _listed(written: Json) -> str:
    return ", ".join(map(str, written)) if isinstance(written, list) else str(written)


def format_trigger(written: Json) -> str:
    if not written:
        return "manual"
    if events := written.get("events"):
        return f"on {_listed(events)}" + (f" in {_listed(written['flows'])}" if written.get("flows") else "")
    if written.get("cron"):
        return f"{written['cron']} ({written.get('timezone', 'UTC')})"
    return f"every {format_duration(parse_duration(written['every']))}" if written.get("every") else "webhook"

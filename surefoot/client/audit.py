"""Who did what."""

import builtins
import contextlib
from datetime import datetime

from msgspec import Struct

from surefoot.client.arguments import read_choice, read_time
from surefoot.client.context import Service
from surefoot.client.reports import to_datetime
from surefoot.flow.values import Json, as_text
from surefoot.store import actors, audit
from surefoot.store.users import normal_name


class AuditEntry(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    at: datetime
    by: str
    via: str
    """console, api, cli or python. With the last two, `by` is the system's user, or whoever the program named."""
    action: str
    target: str
    """The name or id of what was acted on. Of a bulk action, the first."""
    count: int
    """How many targets it had."""
    flow: str | None
    detail: dict[str, Json]

    @property
    def remark(self) -> str:
        """The detail in words."""
        pairs = ((name.replace("_", " "), value) for name, value in self.detail.items())
        words = {True: "yes", False: "no"}
        return ", ".join(f"{name}: {words[one] if isinstance(one, bool) else as_text(one)}" for name, one in pairs)


class Audit(Service):
    async def list(
        self,
        *,
        by: str | None = None,
        action: str | None = None,
        target: str | None = None,
        flow: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> builtins.list[AuditEntry]:
        """Lists entries, newest first. For the next page, pass the last entry's id as `before`."""
        wanted = audit.Filter(
            actor=by and normal_name(by),
            action=action and read_choice("kind of action", action, audit.ACTIONS),
            target=target and normal_name(target),
            flow=flow,
            since=read_time("since", since),
            until=read_time("until", until),
        )
        return [
            AuditEntry(
                id=row.id,
                at=to_datetime(row.at),
                by=row.actor,
                via=row.via,
                action=row.action,
                target=row.target,
                count=row.targets,
                flow=row.flow,
                detail=row.detail,
            )
            for row in await self._database.read(audit.newest, wanted, limit, before)
        ]

    def acting_as(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Lists what this task does during the block under `name`, and not under the system's user."""
        return actors.acting_as(actors.current()._replace(name=name))

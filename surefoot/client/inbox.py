"""Everything that needs a person, in one list."""

import builtins
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Literal, TypeAlias

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.arguments import read_choice
from surefoot.client.connections import Connections
from surefoot.client.context import Service
from surefoot.client.reports import describe_wait, to_datetime
from surefoot.exceptions import RefusedError
from surefoot.flow.errors import Outcome, format_count
from surefoot.flow.once_rule import WORKFLOW_PREFIX
from surefoot.flow.undoing import UndoStatus
from surefoot.starter import settling
from surefoot.store import (
    audit,
    errors,
    flows,
    held_deliveries,
    notices,
    restores,
    runs,
    undos,
    unsettled,
    waits,
    warnings,
)

Kind: TypeAlias = Literal[
    "approval", "unknown_write", "unknown_records", "undo", "paused", "down", "errors", "failures", "warnings"
]
MOST_OF_A_KIND = 50


class Notice(Struct, frozen=True, kw_only=True, rename="camel"):
    """The runs of a flow that have failed, or that have a warning with this code."""

    code: str
    runs: int
    run_id: str
    """The latest of them."""
    message: str
    """That of the latest."""
    at: datetime


class InboxItem(Struct, frozen=True, kw_only=True, rename="camel"):
    kind: Kind
    title: str
    detail: str = ""
    flow: str | None = None
    run_id: str | None = None
    wait_id: str | None = None
    connection: str | None = None
    origin: str | None = None
    """Tells apart the connections of one name."""
    at: datetime | None = None
    notices: list[Notice] = []


class InboxContents(Struct, frozen=True, kw_only=True, rename="camel"):
    items: list[InboxItem]
    """The most urgent kind comes first. If there is none, all is well."""
    has_more: list[Kind]
    """The kinds of which only the first 50 are listed."""


class Inbox(Service):
    async def get(self) -> InboxContents:
        await self._context.end_overdue_work()
        pressures = await Connections(self._context).pressures()
        down = [_down(one.name or one.origin, one.origin) for one in pressures if one.is_down]
        return await self._database.show(_contents, down)

    async def dismiss(self, flow: str, kind: str = "warnings", *, through: str | None = None) -> int:
        """Takes a flow's `warnings` or `failures` out of the inbox, and returns the number of runs.

        With `through`, the `run_id` of the item that was seen, those of later runs are not dismissed.
        """
        return await self._database.write(_dismiss, flow, read_choice("kind", kind, ("warnings", "failures")), through)

    async def dismiss_run(self, run_id: str) -> None:
        """Takes a run that is to be neither resumed nor undone out of the inbox. Its writes stay unsettled."""
        await self._database.write(_dismiss_run, run_id)


def _dismiss_run(connection: Connection, run_id: str) -> None:
    runs.lock(connection, run_id)
    if (run := runs.require(connection, run_id)).is_running:
        raise RefusedError(f"The run {run_id} is still running")
    if notices.dismiss_run(connection, run):
        audit.note(connection, "run.dismiss", run_id, flow=run.flow)


def _dismiss(connection: Connection, flow: str, kind: str, through: str | None) -> int:
    if count := notices.dismiss(connection, flow, through, failures=kind == "failures"):
        audit.note(connection, "flow.dismiss", flow, flow=flow, kind=kind, runs=count)
    return count


def _contents(connection: Connection, down: list[InboxItem]) -> InboxContents:
    by_run = [
        builtins.list(islice(find(connection), MOST_OF_A_KIND + 1)) for find in (_approvals, _unknown_writes, _undos)
    ]
    approvals, unknown, undone = (found[:MOST_OF_A_KIND] for found in by_run)
    queued = builtins.list(_errors(connection))
    items = [
        *approvals,
        *unknown,
        *(item for item in queued if item.kind == "unknown_records"),
        *undone,
        *_paused(connection),
        *down,
        *(item for item in queued if item.kind == "errors"),
        *_notices(connection, [item.run_id for item in (*unknown, *undone) if item.run_id]),
    ]
    return InboxContents(items=items, has_more=[found[0].kind for found in by_run if found[MOST_OF_A_KIND:]])


def _approvals(connection: Connection) -> Iterator[InboxItem]:
    for row in waits.still_open(connection, MOST_OF_A_KIND + 1, step_type="approval"):
        wait = describe_wait(connection, row)
        yield InboxItem(
            kind="approval",
            title=f"{wait.flow} waits for a decision on {wait.step}",
            detail=wait.message or "May the run go on?",
            flow=wait.flow,
            run_id=wait.run_id,
            wait_id=wait.id,
            at=wait.since,
        )


def _unknown_writes(connection: Connection) -> Iterator[InboxItem]:
    for run in unsettled.with_unknown_writes(connection):
        if names := [doubt.name for doubt in settling.doubts_of(connection, run) if doubt.entry]:
            yield InboxItem(
                kind="unknown_write",
                title=f"A run of {run.flow} left {format_count(len(names), 'write')} of unknown outcome",
                detail=f"Check {settling.listed(names)} at the other end, then resume the run.",
                flow=run.flow,
                run_id=run.id,
                at=to_datetime(run.ended_at),
            )


def _undos(connection: Connection) -> Iterator[InboxItem]:
    for run_id, flow, ended_at in unsettled.with_undos_left(connection, MOST_OF_A_KIND + 1):
        left = undos.of_run(connection, runs.require(connection, run_id))
        failed = [*dict.fromkeys(one.step for one in left if one.status is UndoStatus.FAILED)]
        pending = [*dict.fromkeys(one.step for one in left if one.status in (UndoStatus.PENDING, UndoStatus.RUNNING))]
        parts = (("The undo failed for", failed), ("Still to undo:", pending))
        yield InboxItem(
            kind="undo",
            title=f"A run of {flow} is not fully undone",
            detail=" ".join(f"{words} {settling.listed(steps)}." for words, steps in parts if steps),
            flow=flow,
            run_id=run_id,
            at=to_datetime(ended_at),
        )


def _errors(connection: Connection) -> Iterator[InboxItem]:
    for flow, outcome, count in sorted(errors.count_by(connection, errors.Filter(), "flow", "outcome")):
        if outcome == Outcome.UNKNOWN:
            noun = "activity call" if flow.startswith(WORKFLOW_PREFIX) else "record"
            title = f"{format_count(count, noun)} of {flow} may or may not have arrived"
            detail = "Nothing is sent again until the outcome is known."
            yield InboxItem(kind="unknown_records", title=title, detail=detail, flow=flow)
        else:
            title = f"{flow} has {format_count(count, 'open error')}"
            detail = "These records wait to be fixed and sent again, or resolved."
            yield InboxItem(kind="errors", title=title, detail=detail, flow=flow)


def _paused(connection: Connection) -> Iterator[InboxItem]:
    """A healthy flow that someone has paused needs nobody, until deliveries wait for it."""
    held = held_deliveries.count_waiting_by_flow(connection)
    for flow in flows.list_all(connection):
        count = held.get(flow.name, 0)
        if flow.is_paused and (count or flow.failure_streak or flow.pause_reason == restores.PAUSE_REASON):
            holding = f", and holds {count:,} {'delivery' if count == 1 else 'deliveries'}" if count else ""
            title = f"{flow.name} is paused{holding}"
            yield InboxItem(kind="paused", title=title, detail=f"{flow.pause_reason}.", flow=flow.name)


def _down(name: str, origin: str) -> InboxItem:
    detail = f"Requests to {origin} keep failing. It counts as down until one succeeds, or it is reset."
    return InboxItem(kind="down", title=f"{name} is down", detail=detail, connection=name, origin=origin)


def _notices(connection: Connection, listed_runs: list[str]) -> Iterator[InboxItem]:
    found = defaultdict(list)
    for group in notices.groups(connection, listed_runs):
        at, message = to_datetime(group.last_at), _message(connection, group)
        notice = Notice(code=group.code, runs=group.runs, run_id=group.last_run, message=message, at=at)
        found[group.code == notices.FAILED, group.flow].append(notice)
    for (has_failed, flow), own in sorted(found.items(), key=lambda pair: not pair[0][0]):
        yield InboxItem(
            kind="failures" if has_failed else "warnings",
            title=f"{format_count(own[0].runs, 'run')} of {flow} failed" if has_failed else f"{flow} has warnings",
            detail=own[0].message,
            flow=flow,
            run_id=own[0].run_id,
            at=own[0].at,
            notices=own,
        )


def _message(connection: Connection, group: notices.Group) -> str:
    if group.code == notices.FAILED:
        error = runs.require(connection, group.last_run).error
        step, message = (error.step, error.message) if error else (None, "")
    else:
        step, message = warnings.first_with_code(connection, group.last_run, group.code)
    return f"{step}: {message}" if step else message

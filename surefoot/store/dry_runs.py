"""What a dry run has found, step by step. It is kept among the run's values, so it lasts as long as the run."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from surefoot.flow import limits, values
from surefoot.flow.plan import RunStatus, TriggerKind
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.values import Json
from surefoot.store import flows, runs, scratch
from surefoot.store.database import insert_new
from surefoot.store.tables.of_records import manifest_entries, manifests
from surefoot.store.tables.of_runs import run_values
from surefoot.store.tables.of_runs import runs as runs_table

_PREFIX, _ACTIONS = "dry/", "dry-actions/"


@dataclass
class Findings:
    """Of one step, over all its iterations."""

    count: int = 0  # of its requests
    requests: list[Json] = field(default_factory=list)  # the first few
    not_tried: list[str] = field(default_factory=list)  # the reasons
    failures: list[Json] = field(default_factory=list)  # of its first few records that could not be sent

    @property
    def room(self) -> int:
        return limits.DRY_RUN_SHOWN - len(self.requests)


def get(connection: Connection, run_id: str, step: str) -> Findings:
    stored = values.load(runs.get_value(connection, run_id, _PREFIX + step))
    return (
        Findings(stored["count"], stored["requests"], stored["notTried"], stored["failures"]) if stored else Findings()
    )


def of_run(connection: Connection, run_id: str) -> dict[str, Findings]:
    query = select(run_values.c.name).where(run_values.c.run_id == run_id, run_values.c.name.startswith(_PREFIX))
    steps = [name.removeprefix(_PREFIX) for name in connection.scalars(query)]
    return {step: get(connection, run_id, step) for step in steps}


def _save(connection: Connection, run_id: str, step: str, found: Findings) -> None:
    stored = {"count": found.count, "requests": found.requests, "notTried": found.not_tried, "failures": found.failures}
    runs.replace_value(connection, run_id, _PREFIX + step, values.dump(stored))


def add_requests(connection: Connection, run_id: str, step: str, count: int, shown: list[Json]) -> None:
    """Needs the run's lock."""
    found = get(connection, run_id, step)
    found.count += count
    found.requests += shown[: found.room]
    _save(connection, run_id, step, found)


def add_not_tried(connection: Connection, run_id: str, step: str, reason: str) -> None:
    """Needs the run's lock."""
    if reason not in (found := get(connection, run_id, step)).not_tried:
        found.not_tried.append(reason)
        _save(connection, run_id, step, found)


def pass_on(connection: Connection, child_id: str, run_id: str, step: str) -> None:
    """Adds what a child has found to the findings of the step that started it. Needs the run's lock."""
    if not insert_new(connection, run_values, {"run_id": child_id, "name": "passed-on", "value": b"true"}):
        return
    found = get(connection, run_id, step)
    by_step = of_run(connection, child_id)
    for inner in filter(by_step.__contains__, flows.definition_of_run(connection, child_id).steps):
        own = by_step[inner]
        found.count += own.count
        found.requests += own.requests[: found.room]
        found.failures = (found.failures + own.failures)[: limits.DRY_RUN_SHOWN]
        found.not_tried = list(dict.fromkeys([*found.not_tried, *(f"{inner}: {why}" for why in own.not_tried)]))
    _save(connection, run_id, step, found)


def keep_failures(connection: Connection, run_id: str) -> None:
    """Takes the records that failed out of the scratch copy, with which they would be dropped."""
    runs.lock(connection, run_id)
    of_run = manifests.c.run_id == run_id
    for step in connection.scalars(select(manifests.c.step).where(of_run).distinct()).all():
        query = select(manifest_entries.c.log).join(manifests, manifests.c.id == manifest_entries.c.manifest)
        query = query.where(of_run, manifests.c.step == step, manifest_entries.c.status == RecordStatus.FAILED)
        logs = connection.scalars(
            query.order_by(manifests.c.position, manifest_entries.c.n).limit(limits.DRY_RUN_SHOWN)
        )
        if failures := [{"traceKey": log.get("traceKey"), "error": log.get("error")} for log in logs]:
            found = get(connection, run_id, step)
            found.failures = failures
            _save(connection, run_id, step, found)


def add_actions(connection: Connection, run_id: str, manifest_id: str, actions: Counter[str]) -> None:
    """Counts an export's records by what would be done to them. Needs the run's lock."""
    total = actions + Counter(actions_of(connection, run_id, manifest_id))
    runs.replace_value(connection, run_id, _ACTIONS + manifest_id, values.dump({name: total[name] for name in actions}))


def actions_of(connection: Connection, run_id: str, manifest_id: str) -> dict[str, int]:
    return values.load(runs.get_value(connection, run_id, _ACTIONS + manifest_id)) or {}


def counts_to_show(counts: dict[str, int]) -> dict[str, int]:
    """An export's output. In a scratch copy a record is marked as sent, although it was not."""
    return counts | {RecordStatus.SENT.value: 0, "wouldSend": counts[RecordStatus.SENT]}


def drop_unused_copies(connection: Connection) -> None:
    """A copy is made only for a run that is running, so any other is left over."""
    if keys := scratch.keys(connection):
        is_running = (runs_table.c.status == RunStatus.RUNNING) & (runs_table.c.trigger == TriggerKind.DRY_RUN)
        for key in keys - set(connection.scalars(select(runs_table.c.key).where(is_running))):
            scratch.drop(connection, key)

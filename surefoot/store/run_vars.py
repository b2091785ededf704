"""The overrides of a run's `vars`. The worker that begins the run fixes them, for all workers and attempts."""

from collections.abc import Mapping

from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.values import Json
from surefoot.flow.variables import find_overrides, with_overrides
from surefoot.store import runs
from surefoot.store.runs import Run


def fix(connection: Connection, run: Run, written: Mapping[str, Json], environment: Mapping[str, str]) -> None:
    """Raises StepError for an override of the wrong type.

    A resume, a retry or a called flow keeps the earlier run's overrides unless it has its own. Else one from a shell
    without them would take production's ids to the staging system.
    """
    if not written:
        return
    overrides = _inherited(connection, run) | find_overrides(written, environment)
    if overrides:
        with_overrides(written, overrides)
        runs.save_value(connection, run.id, "vars", values.dump(overrides))


def get(connection: Connection, run_id: str, written: Mapping[str, Json]) -> dict[str, Json]:
    return with_overrides(written, _overrides(connection, run_id)) if written else {}


def _inherited(connection: Connection, run: Run) -> dict[str, str]:
    """Looks past a run that has none, since it may have ended before it began."""
    while earlier := run.resumed_from or run.parent or run.caller:
        if overrides := _overrides(connection, earlier):
            return overrides
        run = runs.require(connection, earlier)
    return {}


def _overrides(connection: Connection, run_id: str) -> dict[str, str]:
    return values.load(runs.get_value(connection, run_id, "vars")) or {}

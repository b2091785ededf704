"""Temporal activities: one for each step type, named after it, and the bookkeeping that workflow code asks for."""

from collections.abc import Awaitable, Callable
from typing import Any

from surefoot.activities import (
    bookkeeping,
    control,
    data,
    hosted,
    http,
    importing,
    loop,
    loop_queue,
    plugin,
    solana,
    triggers,
)
from surefoot.activities.attempt import Prepare, effect_activity
from surefoot.activities.export import export_activity
from surefoot.activities.files import steps as files
from surefoot.activities.http import pages
from surefoot.activities.local import LocalStep, database_activity, local_step_activity
from surefoot.activities.services import Services
from surefoot.activities.shortcut import shortcut_activity
from surefoot.plugins import PluginStep
from surefoot.protocol import Bookkeeping

# These call out, so they get attempts, retries and the ledger.
EFFECT_STEPS: dict[str, Prepare] = {
    "http": http.prepare,
    "import": importing.ImportOperation,
    **files.STEPS,
    **hosted.STEPS,
    **solana.STEPS,
}

# These touch only the database, in one transaction.
LOCAL_STEPS: dict[str, LocalStep] = {
    "set": data.run_set,
    "filter": data.run_filter,
    "get_value": data.run_get_value,
    "set_value": data.run_set_value,
    "path": control.choose_branch,
    "wait": control.begin_wait,
    "stop": control.run_stop,
    "loop": loop.begin_loop,
}

_BOOKKEEPING: dict[Bookkeeping, Callable[..., Any]] = {
    Bookkeeping.ADMIT_FIRING: triggers.admit_firing,
    Bookkeeping.BEGIN_ITEM: loop_queue.begin_item,
    Bookkeeping.END_ITEM: loop_queue.end_item,
    Bookkeeping.BEGIN_RUN: bookkeeping.begin_run,
    Bookkeeping.BEGIN_ON_FAILURE: bookkeeping.begin_on_failure,
    Bookkeeping.END_STEP: bookkeeping.end_step,
    Bookkeeping.END_ITERATIONS: loop.end_iterations,
    Bookkeeping.END_LOOP: loop.end_loop,
    Bookkeeping.END_PAGES: pages.end_pages,
}


def build_activities(services: Services) -> list[Callable[..., Awaitable[Any]]]:
    plugins = {name: plugin.PluginCall for name, model in services.catalog.items() if issubclass(model, PluginStep)}
    return [
        *(effect_activity(name, prepare, services) for name, prepare in (EFFECT_STEPS | plugins).items()),
        export_activity(services, EFFECT_STEPS),
        shortcut_activity(services),
        bookkeeping.end_run_activity(services),
        *(local_step_activity(name, run, services) for name, run in LOCAL_STEPS.items()),
        *(database_activity(name.value, work, services) for name, work in _BOOKKEEPING.items()),
        *triggers.upkeep_activities(services),
    ]

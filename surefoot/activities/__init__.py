"""Temporal activities: one for each step type, named after it, and the bookkeeping that workflow code asks for."""

from collections.abc import Awaitable, Callable
from typing import Any

from surefoot.activities.bookkeeping import runs, triggers, undos
from surefoot.activities.connectors import email, llm, messages, solana, sql
from surefoot.activities.connectors.files import steps as files
from surefoot.activities.inline.loop_slices import loop_slice_activity, recover_slice
from surefoot.activities.inline.run_steps import InlineActivities
from surefoot.activities.inline.walk import StepTypes
from surefoot.activities.runtime.attempt import Prepare, effect_activity
from surefoot.activities.runtime.local import LocalStep, database_activity, local_step_activity
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps import child_flows, conditions, control, http, importing, plugins, values, waiting
from surefoot.activities.steps.export import export_activity
from surefoot.activities.steps.http import pages
from surefoot.activities.steps.loop import iterations, queueing
from surefoot.plugins import PluginStep
from surefoot.protocol import Bookkeeping

# These call out, so they get attempts, retries and the ledger.
EFFECT_STEPS: dict[str, Prepare] = {
    "http": http.prepare,
    "import": importing.prepare,
    "sql": sql.SqlOperation,
    "email": email.EmailOperation,
    **files.STEPS,
    **llm.STEPS,
    **messages.STEPS,
    **solana.STEPS,
}

# These touch only the database, in one transaction.
LOCAL_STEPS: dict[str, LocalStep] = {
    "set": values.run_set,
    "filter": values.run_filter,
    "get_value": values.run_get_value,
    "set_value": values.run_set_value,
    "path": control.choose_branch,
    "wait": control.begin_wait,
    "stop": control.run_stop,
    "approval": waiting.begin_waiting,
    "callback": waiting.begin_waiting,
    "loop": iterations.begin_loop,
}

_BOOKKEEPING: dict[Bookkeeping, Callable[..., Any]] = {
    Bookkeeping.ADMIT_FIRING: triggers.admit_firing,
    Bookkeeping.BEGIN_CHILD: child_flows.begin_child,
    Bookkeeping.END_CHILD: child_flows.end_child,
    Bookkeeping.RUNNING_CHILDREN: child_flows.running_children,
    Bookkeeping.BEGIN_ITEM: queueing.begin_item,
    Bookkeeping.END_FAILED_IMPORT: importing.end_failed_pages,
    Bookkeeping.END_ITEM: queueing.end_item,
    Bookkeeping.BEGIN_ON_FAILURE: runs.begin_on_failure,
    Bookkeeping.SET_CLOCK: runs.set_clock,
    Bookkeeping.HAS_TIME_LEFT: runs.has_time_left,
    Bookkeeping.CHECK_WAIT: waiting.check_wait,
    Bookkeeping.BEGIN_UNDO: undos.begin_undo,
    Bookkeeping.NEXT_UNDO: undos.next_undo,
    Bookkeeping.CHECK_CONDITION: conditions.check_condition,
    Bookkeeping.END_STEP: runs.end_step,
    Bookkeeping.RECOVER_SLICE: recover_slice,
    Bookkeeping.END_ITERATIONS: iterations.end_iterations,
    Bookkeeping.END_LOOP: iterations.end_loop,
    Bookkeeping.END_PAGES: pages.end_pages,
}


def build_activities(services: Services) -> list[Callable[..., Awaitable[Any]]]:
    plugin_steps = {
        name: plugins.PluginCall for name, model in services.catalog.items() if issubclass(model, PluginStep)
    }
    inline = InlineActivities(services, built_in := StepTypes(EFFECT_STEPS, LOCAL_STEPS))
    return [
        *(effect_activity(name, prepare, services) for name, prepare in (EFFECT_STEPS | plugin_steps).items()),
        export_activity(services, EFFECT_STEPS),
        *(inline.begin, inline.take_steps, inline.decline),
        loop_slice_activity(services, built_in),
        runs.end_run_activity(services),
        *(local_step_activity(name, run, services) for name, run in LOCAL_STEPS.items() if name not in plugin_steps),
        *(database_activity(name.value, run, services) for name, run in _BOOKKEEPING.items()),
        *triggers.dispatch_activities(services),
    ]

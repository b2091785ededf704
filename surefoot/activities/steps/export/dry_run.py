"""An export in a dry run. Its records are claimed and settled as usual, in the scratch copy, but nothing is sent."""

import time
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.runtime.withholding import masked
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.plan import Effect
from surefoot.flow.queueing import RecordStatus, Source
from surefoot.flow.steps import ExportStep
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.plugins import PluginStep
from surefoot.store import dry_runs
from surefoot.store.exports.manifests import Manifest, ManifestEntry
from surefoot.store.exports.outcomes import Result

_NEW_ID = "NEW-ID"  # stands for the remote id that a create would have got
_COUNTS = {SyncAction.CREATE: "wouldCreate", SyncAction.UPDATE: "wouldUpdate", SyncAction.DELETE: "wouldDelete"}


def has_harmless_hook(context: StepContext[ExportStep]) -> bool:
    hook = context.services.catalog.get(context.step.hook or "")
    return not (hook and issubclass(hook, PluginStep) and hook.plugin.effect is not Effect.READ)


def require_harmless_hook(context: StepContext[ExportStep]) -> None:
    if not has_harmless_hook(context):
        advice = 'If it changes nothing, declare it with `effect="read"`'
        raise StepError(Code.NOT_TRIED, f"Its hook {context.step.hook} may write. {advice}")


class DryExport:
    def __init__(self, context: StepContext[ExportStep], manifest: Manifest) -> None:
        self._context, self._manifest, self._room = context, manifest, limits.DRY_RUN_SHOWN
        of_update = (one for one in context.vertex.references if one.part.path == ("success_update",))
        self._update_needs_reply = any(one.read.path[0] in ("response", "remote_id") for one in of_update)

    def show(self, operation: Operation) -> Json:
        """None once there are enough to show."""
        self._room -= 1
        return masked(self._context, operation.preview()) if self._room >= 0 else None

    def result_of(self, entry: ManifestEntry, token: str, names: dict[str, Json]) -> Result:
        """As if the record was accepted, so that later steps find it as they would."""
        context, result = self._context, Result(entry, token, RecordStatus.SENT)
        if context.step.remote_id and entry.plan and entry.plan.action is SyncAction.CREATE:
            result.remote_id = _NEW_ID
        if context.step.success_update and not (self._update_needs_reply or entry.is_removal):
            more = {"record": entry.data, "now": format_time(time.time())}
            try:
                result.update = context.evaluate(context.step.success_update, **names | more)
            except StepError as error:
                result.status, result.source = RecordStatus.FAILED, Source.MAPPING
                result.error = context.failure_of(error).of_write(in_doubt=False, is_repeatable=False)
        return result

    def save(self, connection: Connection, requests: Sequence[Json], results: Sequence[Result]) -> None:
        run, step = self._context.run.id, self._context.call.step
        if requests:
            dry_runs.add_requests(connection, run, step, len(requests), [one for one in requests if one])
        if self._context.step.remote_id:
            plans = (one.entry.plan for one in results if one.status is RecordStatus.SENT)
            found = Counter(plan.action for plan in plans if plan)
            counts = Counter({name: found[action] for action, name in _COUNTS.items()})
            dry_runs.add_actions(connection, run, self._manifest.id, counts)
        if requests and self._update_needs_reply:
            dry_runs.add_not_tried(connection, run, step, "Its `success_update` reads the reply, so it was not applied")

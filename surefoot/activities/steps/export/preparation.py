"""Gets a record ready to send: its trace key, its `lookup` and its `hook`."""

import time
from dataclasses import dataclass, replace

from surefoot.activities.runtime.retrying import with_retries
from surefoot.activities.steps import listing
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.http.operation import HttpOperation
from surefoot.activities.steps.plugins import PluginCall
from surefoot.flow.errors import Code, StepError
from surefoot.flow.queueing import Source
from surefoot.flow.steps.export import Lookup
from surefoot.flow.values import Json
from surefoot.plugins import PluginStep
from surefoot.store.exports.manifests import ManifestEntry


@dataclass(eq=False)
class PreparationError(Exception):
    error: StepError
    source: Source


async def prepare_record(export: ExportContext, entry: ManifestEntry) -> dict[str, Json]:
    """The names that the request reads of this record."""
    step, names, source = export.step, {"record": entry.data}, Source.MAPPING
    try:
        listing.trace(export.context, entry)
        if step.lookup:
            source = Source.LOOKUP
            names["lookup"] = await _look_up(export, step.lookup, names)
        if step.hook:
            source = Source.SCRIPT
            names["record"] = await call_hook(export, step.hook, names)
    except StepError as error:
        is_mapping = error.code is Code.EXPRESSION_ERROR
        raise PreparationError(replace(error, maybe_applied=False), Source.MAPPING if is_mapping else source) from None
    return names


async def _look_up(export: ExportContext, lookup: Lookup, names: dict[str, Json]) -> Json:
    operation = HttpOperation(export.context.part(lookup, **names))
    limiter = export.limiter_for(operation)

    async def ask() -> Json:
        while True:
            try:
                async with limiter.request(export.context.waiter, operation.probe):
                    return await operation.send(time.time() + operation.timeout)
            except StepError as error:
                if not limiter.waits_out(error):
                    raise

    return await with_retries(export.context, lookup.retry_rule, ask)


async def call_hook(export: ExportContext, name: str, names: dict[str, Json]) -> Json:
    model = export.context.services.catalog[name]
    assert issubclass(model, PluginStep)
    arguments = {key: f"{{{{ {key} }}}}" for key in names if f"key_{key}" in model.model_fields}
    call = PluginCall(export.context.part(hook := model.model_validate(arguments), **names))
    record = await with_retries(export.context, hook.retry_rule, lambda: call.send(time.time() + call.timeout))
    if record is None:
        raise StepError(Code.CODE_ERROR, f"The hook {name} returned nothing", "It must return the record to send.")
    return record

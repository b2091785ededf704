"""Gets a record ready to send: its trace key, its `lookup` and its `hook`."""

import time
from dataclasses import dataclass, replace

from surefoot.activities import freezing
from surefoot.activities.export.job import Job
from surefoot.activities.http.operation import HttpOperation
from surefoot.activities.plugin import PluginCall
from surefoot.flow.errors import Code, StepError
from surefoot.flow.queueing import Source
from surefoot.flow.steps.records import Lookup
from surefoot.flow.values import Json
from surefoot.plugins import PluginStep
from surefoot.store.manifests import Parcel


@dataclass(eq=False)
class PackingError(Exception):
    error: StepError
    source: Source


async def pack(job: Job, parcel: Parcel) -> dict[str, Json]:
    """The names that the request reads of this record."""
    step, names, source = job.step, {"record": parcel.data}, Source.MAPPING
    try:
        freezing.trace(job.work, parcel)
        if step.lookup:
            source = Source.LOOKUP
            names["lookup"] = await _look_up(job, step.lookup, names)
        if step.hook:
            source = Source.SCRIPT
            names["record"] = await _call_hook(job, step.hook, names)
    except StepError as error:
        is_mapping = error.code is Code.EXPRESSION_ERROR
        raise PackingError(replace(error, maybe_applied=False), Source.MAPPING if is_mapping else source) from None
    return names


async def _look_up(job: Job, lookup: Lookup, names: dict[str, Json]) -> Json:
    operation, began = HttpOperation(job.work.part(lookup, **names)), time.time()
    for attempt in range(1, lookup.retry.max_attempts + 1):
        try:
            async with operation.slot():
                return job.work.mask.apply(await operation.send(time.time() + operation.timeout))
        except StepError as error:
            wait, failure = operation.clock.plan_retry(job.work, error, lookup.retry.timing, attempt, began)
            if wait is None:
                raise failure from None
        await operation.clock.sleep(wait)
    raise AssertionError("the last attempt has no wait")


async def _call_hook(job: Job, name: str, names: dict[str, Json]) -> Json:
    model = job.work.services.catalog[name]
    assert issubclass(model, PluginStep)
    arguments = {key: f"{{{{ {key} }}}}" for key in names if f"key_{key}" in model.model_fields}
    call = PluginCall(job.work.part(model.model_validate(arguments), **names))
    if (record := await call.send(time.time() + call.timeout)) is None:
        raise StepError(Code.CODE_ERROR, f"The hook {name} returned nothing", "It must return the record to send.")
    return record

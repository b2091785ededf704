"""Chooses how Surefoot's own calls to Temporal are encoded when a team's workers have a converter of their own."""

import pkgutil

from temporalio.client import Client
from temporalio.converter import DataConverter, WorkflowSerializationContext

from surefoot.exceptions import BadInputError
from surefoot.logs import get_logger
from surefoot.protocol import RunRef, StepCall
from surefoot.settings import Settings

log = get_logger(__name__)


def data_converter(settings: Settings) -> DataConverter:
    if (name := settings.data_converter) is None:
        return DataConverter.default
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:  # the module is the user's code
        cause = f"{type(error).__name__}: {error}"
        raise BadInputError(f"SUREFOOT_DATA_CONVERTER: `{name}` cannot be imported: {cause}") from None
    if not isinstance(found, DataConverter):
        raise BadInputError(f"SUREFOOT_DATA_CONVERTER: `{name}` is not a DataConverter. Write it as module:name")
    return found


def with_converter(temporal: Client, converter: DataConverter) -> Client:
    """Its plugins have been applied, and would put their own converter back."""
    return Client(**temporal.config(active_config=True) | {"data_converter": converter, "plugins": []})


async def converter_for_calls(settings: Settings, temporal: Client) -> DataConverter:
    """The one that Surefoot's commands use if the worker can read it, since the sweeper reaches their queues too."""
    of_worker = temporal.data_converter
    if not await _can_read(temporal, of_worker):
        raise BadInputError("The worker's data converter cannot carry Surefoot's messages, which are dataclasses")
    if await _can_read(temporal, usual := data_converter(settings)):
        return usual
    if settings.data_converter:
        raise BadInputError("SUREFOOT_DATA_CONVERTER: the worker's own converter cannot read what this one writes")
    log.warning("the worker cannot read plain payloads, so every Surefoot command needs SUREFOOT_DATA_CONVERTER")
    return of_worker


async def _can_read(reader: Client, writer: DataConverter) -> bool:
    sample = StepCall(RunRef("run", "key"), "step")
    context = WorkflowSerializationContext(namespace=reader.namespace, workflow_id=sample.run.id)
    try:
        payloads = await writer.with_context(context).encode([sample])
        return await reader.data_converter.with_context(context).decode(payloads, [StepCall]) == [sample]
    except Exception:  # a codec may raise anything
        return False

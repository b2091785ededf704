"""Gives a workflow its flow's name as a search attribute, if the namespace has registered Surefoot's."""

import contextlib
import time
from datetime import timedelta
from weakref import WeakKeyDictionary

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes
from temporalio.service import RPCError

from surefoot.dispatch.rpc import RPC_TIMEOUT
from surefoot.protocol import FLOW_ATTRIBUTE, STEP_ATTRIBUTE

_FLOW = SearchAttributeKey.for_keyword(FLOW_ATTRIBUTE)
_ASK_EVERY_SECONDS = 60
_answers: WeakKeyDictionary[Client, tuple[float, bool]] = WeakKeyDictionary()


async def of_flow(temporal: Client, flow: str) -> TypedSearchAttributes:
    expires_at, are_registered = _answers.get(temporal, (0, False))
    if time.monotonic() >= expires_at:
        are_registered = await _are_registered(temporal)
        _answers[temporal] = time.monotonic() + _ASK_EVERY_SECONDS, are_registered
    return TypedSearchAttributes([SearchAttributePair(_FLOW, flow)] if are_registered else [])


async def register(temporal: Client) -> None:
    """For the local server, whose command line registers them only in a new file."""
    if not await of_flow(temporal, "any"):
        kinds = dict.fromkeys((FLOW_ATTRIBUTE, STEP_ATTRIBUTE), IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
        request = AddSearchAttributesRequest(namespace=temporal.namespace, search_attributes=kinds)
        with contextlib.suppress(RPCError):  # as when another command has just done it
            await temporal.operator_service.add_search_attributes(request, retry=True, timeout=RPC_TIMEOUT)


async def _are_registered(temporal: Client) -> bool:
    """Asks with a query, which fails for an unknown name. Only an operator may list the attributes."""
    query = f"WorkflowId = '-' AND {FLOW_ATTRIBUTE} = 'a' AND {STEP_ATTRIBUTE} = 'a'"
    try:
        await temporal.count_workflows(query, rpc_timeout=timedelta(seconds=1))
    except RPCError:  # also if the visibility store is down, which must not keep a run from starting
        return False
    return True

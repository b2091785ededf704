"""Deals with Temporal's RPC errors, and translates them into Surefoot's exceptions."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from typing import TypeVar

from temporalio.service import RPCError, RPCStatusCode

from surefoot.exceptions import BadInputError, UnavailableError

T = TypeVar("T")
RPC_TIMEOUT = timedelta(seconds=10)


class MissingError(Exception):
    """Temporal has no such workflow or Schedule."""


@contextlib.contextmanager
def plain_rpc_errors() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise UnavailableError(f"The Temporal server did not take the request: {error.message}") from None
        if error.message.lower().startswith("namespace "):
            raise BadInputError(f"TEMPORAL_NAMESPACE: {error.message}") from None
        raise MissingError from None


async def probe(ask: Callable[[], Awaitable[T]]) -> T:
    """Asks a second time at once, since Temporal closes each connection after five minutes, which can fail a request.

    The SDK's own retries would take seconds to say that the server is down.
    """
    with plain_rpc_errors():
        try:
            return await ask()
        except RPCError as error:
            if error.status is RPCStatusCode.DEADLINE_EXCEEDED:
                raise
        return await ask()

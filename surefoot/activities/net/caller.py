"""What this package needs of the step that makes a call."""

from collections.abc import Sequence
from typing import Protocol

from surefoot.activities.net.token_cache import TokenCache
from surefoot.activities.net.transport import RawReply, RawRequest
from surefoot.flow.expressions import Piece
from surefoot.flow.masking import Mask
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json
from surefoot.store.run_files import RunFiles


class Caller(Protocol):
    mask: Mask
    tokens: TokenCache
    files: RunFiles
    trusted_hosts: set[str]

    def evaluate(self, field: Json, **more: Json) -> Json: ...

    def evaluate_text(self, field: Json) -> str: ...

    def pieces(self, text: str) -> list[Piece]: ...

    async def send(self, request: RawRequest, deadline: float) -> RawReply: ...


class ServerCaller(Caller, Protocol):
    """For a database, a file server or a mail server, whose host the author may have written outside a URL."""

    names: dict[str, Json]
    addresses: list[str]

    @property
    def connections(self) -> Sequence[Connection]: ...

"""Uses a connection while no step is running."""

from collections.abc import Sequence

from surefoot.activities.net.address_guard import written_hosts
from surefoot.activities.net.token_cache import TokenCache
from surefoot.activities.net.transport import Network, RawReply, RawRequest
from surefoot.flow import values
from surefoot.flow.expressions import Piece, Template, compile_template, has_expression, render
from surefoot.flow.loading import addresses_in
from surefoot.flow.masking import Mask
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json
from surefoot.store.run_files import RunFiles


class Standalone:
    """Stands in for a step as the `Caller` of one connection. `names` has the secrets, and what a flow has written."""

    def __init__(
        self, connection: Connection, names: dict[str, Json], network: Network, tokens: TokenCache, files: RunFiles
    ) -> None:
        self.names, self._network = names, network
        self.mask, self.tokens, self.files = Mask(names["secrets"]), tokens, files
        self.connections: Sequence[Connection] = [connection]
        written = connection.model_dump(by_alias=True, exclude_unset=True)
        self.addresses = addresses_in({"connection": written, "vars": names["vars"], "inputs": names["input"]})
        self.trusted_hosts = written_hosts(self.addresses, names["secrets"], filter(None, [connection.proxy]))

    def evaluate(self, field: Json, **more: Json) -> Json:
        return render(field, lambda template: template.combine(self._pieces(template, more)))

    def evaluate_text(self, field: Json) -> str:
        return "" if (value := self.evaluate(field)) is None else values.as_text(value)

    def pieces(self, text: str) -> list[Piece]:
        return self._pieces(compile_template(text), {}) if has_expression(text) else [Piece(text, True, False)]

    async def send(self, request: RawRequest, deadline: float) -> RawReply:
        """A host that only a redirect has named goes through the address guard."""
        return await self._network.send(request, deadline, is_trusted=request.url.host in self.trusted_hosts)

    def _pieces(self, template: Template, more: dict[str, Json]) -> list[Piece]:
        pieces = template.pieces(self.names | more)
        for piece in pieces:
            if piece.secret:
                self.mask.learn(piece.value)
        return pieces

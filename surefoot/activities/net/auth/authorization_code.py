"""The two ends of the authorization code grant (RFC 6749, 4.1), with PKCE (RFC 7636). No step is running."""

import base64
import hashlib
import time

from surefoot.activities.net.address_guard import written_hosts
from surefoot.activities.net.auth.oauth2 import Scheme, form_pairs
from surefoot.activities.net.http.escaping import url_text
from surefoot.activities.net.http.request import parse_url, with_query
from surefoot.activities.net.standalone import Standalone
from surefoot.activities.net.token_cache import FETCH_SECONDS, FetchResult, TokenCache
from surefoot.activities.net.transport import Network, RawReply, RawRequest
from surefoot.flow.expressions import compile_template
from surefoot.flow.fields import expressions_in
from surefoot.flow.masking import Mask, named_credentials
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json
from surefoot.store.run_files import RunFiles


class AuthorizationCode(Standalone):
    """Stands in for a step as the `Caller` of a connection's OAuth2 scheme. Raises StepError."""

    def __init__(
        self, connection: Connection, names: dict[str, Json], network: Network, tokens: TokenCache, files: RunFiles
    ) -> None:
        assert connection.auth
        assert connection.auth.oauth2
        super().__init__(connection, names, network, tokens, files)
        self._settings = connection.auth.oauth2
        self.trusted_hosts = written_hosts([self.evaluate_text(connection.proxy)], {})
        self.scheme = Scheme(self, self._settings, connection)

    def address(self, redirect_uri: str, state: str, verifier: str) -> str:
        """Where the person gives consent."""
        settings = self._settings
        url = parse_url(url_text(self.pieces(settings.authorize_url or ""), allow_empty_segments=False))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        params = self.evaluate(_public(settings.params))
        query = params | {
            "response_type": "code",
            "client_id": self.evaluate_text(settings.client_id).strip(),
            "redirect_uri": redirect_uri,
            "scope": self.evaluate_text(settings.scope).strip() or params.get("scope"),
            "state": state,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        return str(with_query(url, form_pairs(query), replace=True))

    async def exchange(self, code: str, redirect_uri: str, verifier: str) -> FetchResult:
        fields = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri}
        mask, deadline = Mask.of([code, verifier, *self.mask.secrets]), time.time() + FETCH_SECONDS
        return await self.scheme.request_token(fields | {"code_verifier": verifier}, mask, deadline)

    async def send(self, request: RawRequest, deadline: float) -> RawReply:
        """There is no run, so the host cannot have come from data."""
        return await self._network.send(request, deadline, is_trusted=True)


def _public(params: dict[str, Json]) -> dict[str, Json]:
    """Auth0 wants `audience` in the address too. The address is shown to people, so it must hold no credential."""

    def is_secret(pair: Json) -> bool:
        reads = (read for _, text in expressions_in(pair) for read in compile_template(text).reads)
        return bool(named_credentials(pair)) or any(read.secret for read in reads)

    return {name: value for name, value in params.items() if not is_secret({name: value})}

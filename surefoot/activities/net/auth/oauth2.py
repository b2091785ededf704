"""OAuth2 (RFC 6749). The grant is the client's credentials, a refresh token, a person's consent or a signed JWT."""

import base64
import re
import time
from urllib.parse import quote_plus, urlencode

from surefoot.activities.net.auth import assertion
from surefoot.activities.net.auth.token_reply import (
    USABLE_TOKEN,
    busy_error,
    is_busy,
    read_body,
    reasons_in,
    renew_at,
    without_token,
)
from surefoot.activities.net.authenticator import TokenAuthenticator, identity_of
from surefoot.activities.net.caller import Caller
from surefoot.activities.net.http.escaping import FORM, url_text
from surefoot.activities.net.http.reply import Reply
from surefoot.activities.net.http.request import DEFAULT_HEADERS, pairs_of, parse_url
from surefoot.activities.net.http.routing import route_for
from surefoot.activities.net.http.statuses import status_message
from surefoot.activities.net.token_cache import FetchResult, Grant
from surefoot.activities.net.transport import RawRequest
from surefoot.flow import values
from surefoot.flow.accounts import authorize_command
from surefoot.flow.errors import Code, StepError
from surefoot.flow.masking import Mask, named_credentials
from surefoot.flow.steps.auth import OAuth2
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json, digest
from surefoot.store.tokens import CONSENTED, Access

_LABEL = "OAuth2"
_CLIENT_HINT = "Check `client_id` and `client_secret`. If the server wants them in the form, set `client_auth: body`."
_URL_HINT = "Check that `token_url` is the server's token endpoint."
_JWT_HINT = "Check the `private_key` and `claims` of `jwt`, and this machine's clock."
_HINTS = {
    "invalid_grant": "The refresh token has expired, was revoked, or was used elsewhere. Get a new one, and set it.",
    "invalid_scope": "Check `scope` against what the client has been granted.",
    "unauthorized_client": "The client is not allowed this kind of grant. Check its registration.",
    "unsupported_grant_type": "The server does not offer this grant. See `refresh_token`, `authorize_url` and `jwt`.",
}


class Scheme(TokenAuthenticator):
    timeout_hint = "Check that the server at `token_url` is up, or raise the step's `timeout`."

    def __init__(self, caller: Caller, settings: OAuth2, connection: Connection) -> None:
        super().__init__(caller, settings, connection)
        self._settings, self._route = settings, route_for(caller, connection)
        self._url = url_text(caller.pieces(settings.token_url), allow_empty_segments=False)
        fields = settings.client_id, settings.client_secret, settings.scope, settings.refresh_token
        self._id, self._secret, self._scope, refresh_token = (caller.evaluate_text(one).strip() for one in fields)
        if settings.refresh_token is not None and not refresh_token:
            raise StepError(Code.CREDENTIAL_ERROR, "The connection's `refresh_token` is empty")
        self._params = caller.evaluate(settings.params)
        self.credentials = (self._secret, refresh_token, *named_credentials(self._params))
        claims = {"iss": self._id, "aud": self._url, "scope": self._scope}
        self._assertion = settings.jwt and assertion.Assertion(caller, settings.jwt, claims)
        self.grant = self._grant(refresh_token, connection.http_tls.certificate if connection.http_tls else None)

    def _grant(self, refresh_token: str, certificate: str | None) -> Grant:
        """The digests are a stored format. What `params` and `jwt` add counts only where they are set."""
        settings, issuer = self._settings, self._url.split("/")[:3]
        if settings.authorize_url:
            key = digest("consent", settings.authorized_as, *issuer, self._id)
            return Grant(_LABEL, key, CONSENTED, needs_consent=True)
        # A rotated refresh token must outlive a change of scope, path or client secret.
        key = digest(*issuer, self._id, refresh_token) if refresh_token else digest(self._url, self._id, self._scope)
        more = settings.model_dump(include={"params", "jwt"}, exclude_defaults=True)
        more |= {"certificate": certificate} if certificate else {}  # a token may be bound to it (RFC 8705)
        purpose = digest(self._url, self._secret, self._scope, *([identity_of(self.caller, more)] if more else []))
        return Grant(_LABEL, key, purpose, refresh_token)

    async def fetch(self, refresh_token: str, deadline: float) -> FetchResult:
        try:
            fields = self._grant_fields(refresh_token)
        except StepError as error:
            return FetchResult(without_token(_LABEL, error, Mask({})))
        return await self.request_token(fields, Mask.of([refresh_token] if refresh_token else []), deadline)

    def _grant_fields(self, refresh_token: str) -> dict[str, Json]:
        if self.grant.needs_consent:
            if not refresh_token:
                message = "The connection has not been authorized, or its token has ended and cannot be refreshed"
                raise StepError(Code.CREDENTIAL_ERROR, message, self._hint("invalid_grant"))
            # Without `scope` it keeps what the person granted, which may be less than was asked for.
            return {"grant_type": "refresh_token", "refresh_token": refresh_token}
        if self._assertion:
            fields = {"grant_type": assertion.GRANT_TYPE, "assertion": self._assertion.sign()}
        elif refresh_token:
            fields = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        else:
            fields = {"grant_type": self._params.get("grant_type", "client_credentials")}
        return fields | ({"scope": self._scope} if self._scope else {})

    async def request_token(self, fields: dict[str, Json], mask: Mask, deadline: float) -> FetchResult:
        """Follows no redirect, which would take the credentials elsewhere."""
        mask.add(*self.credentials, fields.get("assertion", ""))
        began = time.time()
        try:
            request = self._token_request(self._params | fields, mask)
            reply = Reply(*await self.caller.send(request, deadline), request.url)
        except StepError as error:
            return FetchResult(without_token(_LABEL, error, mask))
        body = found if isinstance(found := read_body(reply), dict) else {}
        rotated = body.get("refresh_token") if self.grant.is_irreplaceable else None
        rotated = rotated if isinstance(rotated, str) and rotated not in ("", fields.get("refresh_token")) else None
        token = body.get("access_token")
        if reply.response.is_success and isinstance(token, str) and USABLE_TOKEN.fullmatch(token):
            return FetchResult(Access(token, time.time(), renew_at(began, _seconds(body.get("expires_in")))), rotated)
        mask.add(rotated or "")
        return FetchResult(without_token(_LABEL, self._refusal(reply, body), mask), rotated)

    def _token_request(self, fields: dict[str, Json], mask: Mask) -> RawRequest:
        headers = DEFAULT_HEADERS | {"accept": "application/json"}
        if self._secret and self._settings.client_auth == "basic":
            login = base64.b64encode(f"{quote_plus(self._id)}:{quote_plus(self._secret)}".encode()).decode()
            mask.add(login)
            headers["authorization"] = f"Basic {login}"
        else:
            client = {"client_id": self._id, "client_secret": self._secret}
            fields = fields | {name: value for name, value in client.items() if value}
        if self._settings.encoding == "json":
            content = values.dump({name: value for name, value in fields.items() if value is not None})
            headers["content-type"] = "application/json"
        else:
            content, headers["content-type"] = urlencode(form_pairs(fields)).encode(), FORM
        return RawRequest("POST", parse_url(self._url).copy_with(userinfo=b""), headers, content, "token", self._route)

    def _refusal(self, reply: Reply, body: dict[str, Json]) -> StepError:
        status = reply.response.status_code
        reasons = reasons_in(body)
        message = ": ".join([status_message(status), *reasons])
        if is_busy(status):
            hint = "The server at `token_url` is down or busy. Resume the run later, or allow more time with `retry`."
            return busy_error(reply, message, hint)
        if reasons or status in (400, 401, 403):
            return StepError(Code.CREDENTIAL_ERROR, message, self._hint(reasons[0] if reasons else ""))
        if reply.response.is_success:
            message = "The reply has no usable `access_token`"
        return StepError(Code.CREDENTIAL_ERROR, message, _URL_HINT)

    def _hint(self, error: str) -> str:
        if self._assertion and (error == "invalid_grant" or error not in _HINTS):
            return _JWT_HINT
        if self.grant.needs_consent and error not in ("invalid_client", "unauthorized_client"):
            return f"Run `{authorize_command(self._settings.authorized_as)}`."
        return _HINTS.get(error, _CLIENT_HINT)


def form_pairs(fields: dict[str, Json]) -> list[tuple[str, str]]:
    """An empty value counts as left out (RFC 6749, 3.1)."""
    return [(name, text) for name, text in pairs_of(fields) if text]


def _seconds(expires_in: Json) -> float:
    text = values.as_text(expires_in)
    return float(text) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text) else 0

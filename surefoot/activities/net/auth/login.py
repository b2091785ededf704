"""A login request, whose reply holds a token or a session cookie."""

import math
import re
import time
from dataclasses import replace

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
from surefoot.activities.net.http.reply import Reply
from surefoot.activities.net.http.request import build_request
from surefoot.activities.net.http.statuses import status_message
from surefoot.activities.net.token_cache import FetchResult, Grant
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import noting_nulls
from surefoot.flow.masking import Mask, is_distinctive, mask_cut_secrets, named_credentials, with_parts
from surefoot.flow.steps.auth import Login
from surefoot.flow.steps.connection import Connection
from surefoot.flow.times import parse_duration
from surefoot.flow.values import Json, digest
from surefoot.store.tokens import Access

_NEXT_COOKIE = re.compile(r", (?=[^=;,\s]+=)")  # the lines are joined by commas, and a date has one too
_TOKEN_HINT = "Check the credentials in the connection's `login`, and that `token` fits the reply."
_URL_HINT = "Check the `url` and `method` of the connection's `login`. It follows no redirect."


class Scheme(TokenAuthenticator):
    timeout_hint = "Check that the server of the connection's `login` is up, or raise the step's `timeout`."

    def __init__(self, caller: Caller, settings: Login, connection: Connection) -> None:
        super().__init__(caller, settings, connection)
        self._settings = settings
        if settings.header:
            self.header, self.prefix = settings.header.lower(), ""
        outgoing = build_request(caller, settings, connection.model_copy(update={"auth": None}))
        # It has the client certificate on any origin, and its reply never becomes a file.
        self._request = outgoing.to_raw()._replace(route=outgoing.route, may_be_large=lambda _: False)
        self.credentials = tuple(named_credentials(caller.evaluate(settings.request)))
        self.echoable = tuple(filter(is_distinctive, self.credentials))
        # The key is stored in clear, so it is made from what is written, and never from a secret's value.
        written = [connection.base_url, connection.headers, settings.request]
        written += [tls.certificate] if (tls := connection.http_tls) and tls.certificate else []
        key = digest("login", values.dump([written, settings.token, self.header]))
        self.grant = Grant("login", key, identity_of(caller, written))

    def to_mask(self, tokens: list[str]) -> list[str]:
        return with_parts(tokens)

    async def fetch(self, refresh_token: str, deadline: float) -> FetchResult:
        """Follows no redirect, which would take the credentials elsewhere."""
        mask, began = Mask.of(self.credentials), time.time()
        try:
            sent = await self.caller.send(self._request, min(deadline, began + self._settings.timeout))
            reply = Reply(*sent, self._request.url)
            response = _response_of(reply, self._settings)
            _require_success(reply, response["body"])
            return FetchResult(Access(self._token(response), time.time(), renew_at(began, self._lifetime(response))))
        except StepError as error:
            return FetchResult(without_token("login", error, mask))

    def _token(self, response: dict[str, Json]) -> str:
        nulls: list[str] = []
        with noting_nulls(nulls.append):
            found = self._evaluate("token", response)
        token = "" if nulls or isinstance(found, bool | list | dict | None) else values.as_text(found).strip()
        if self.header == "cookie" and token == response["headers"].get("set-cookie"):  # without its attributes
            token = "; ".join(f"{name}={value}" for name, value in response["cookies"].items())
        if not USABLE_TOKEN.fullmatch(token):
            message = ": ".join(["`token` gives nothing that can be sent in a header", *_reasons(response["body"])])
            raise StepError(Code.CREDENTIAL_ERROR, message, _TOKEN_HINT)
        return token

    def _lifetime(self, response: dict[str, Json]) -> float:
        found = self._evaluate("expires_in", response)
        try:
            return 0 if found is None else parse_duration(found, longest=math.inf)
        except ValueError:
            message = f"`expires_in` gives {values.kind_of(found)} that is not a duration"
            raise StepError(Code.CONFIG_ERROR, message, "Make it give seconds, or text such as 30m.") from None

    def _evaluate(self, key: str, response: dict[str, Json]) -> Json:
        try:
            return self.caller.evaluate(getattr(self._settings, key), response=response)
        except StepError as error:
            message = error.message if error.is_missing_value else _without_values(error.message, response)
            message = ": ".join([message, *_reasons(response["body"])])
            raise replace(error, code=Code.CREDENTIAL_ERROR, message=message, hint=_TOKEN_HINT) from None


def _response_of(reply: Reply, settings: Login) -> dict[str, Json]:
    headers = reply.response.headers
    pairs = (line.partition(";")[0].partition("=") for line in _NEXT_COOKIE.split(headers.get("set-cookie", "")))
    return {
        "statusCode": reply.response.status_code,
        "headers": dict(headers.items()),
        "cookies": {name.strip(): value.strip() for name, _, value in pairs if value.strip()},
        "body": read_body(reply, settings.encoding, as_text=settings.parse == "text"),
    }


def _require_success(reply: Reply, body: Json) -> None:
    """A login form answers with a redirect to its home page, and that reply has the cookie."""
    status = reply.response.status_code
    if reply.response.is_success or (status in (302, 303) and "set-cookie" in reply.response.headers):
        return
    message = ": ".join([status_message(status), *_reasons(body)])
    if is_busy(status):
        hint = "The server is down or busy. Resume the run later, or allow more time with `retry`."
        raise busy_error(reply, message, hint)
    is_refusal = status in (400, 401, 403, 422)
    hint = "Check the credentials in the connection's `login`." if is_refusal else _URL_HINT
    raise StepError(Code.CREDENTIAL_ERROR, message, hint)


def _reasons(body: Json) -> list[str]:
    return reasons_in(body, "message", "detail")


def _without_values(message: str, response: Json) -> str:
    """A filter that fails may quote its input, and any text of the reply may be the token."""
    texts = [text for _, text in values.leaves(response) if isinstance(text, str) and is_distinctive(text)]
    return mask_cut_secrets(Mask.of(texts).apply(message), texts)

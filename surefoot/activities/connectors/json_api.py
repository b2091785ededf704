"""What the connectors share: sending JSON to a service, and reading its reply or its reason for an error."""

import asyncio
from dataclasses import replace
from typing import Any, ClassVar

import httpx

from surefoot.activities.net.http.exchange import exchange
from surefoot.activities.net.http.reply import Reply, read_output
from surefoot.activities.net.http.request import Header, Outgoing, build_request, header_value, parse_url
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.http_call import HttpCall
from surefoot.activities.runtime.operation import Preview
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import dig
from surefoot.flow.plan import Effect
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.http import Request
from surefoot.flow.steps.services import ServiceStep
from surefoot.flow.values import Json

_NO_CONNECTION = Connection()
_POST = Request(method="POST")


class ServiceCall(HttpCall):
    """One JSON request to a service. A subclass says what is sent, and what the reply means."""

    default_base_url: ClassVar[str] = ""

    def __init__(self, context: StepContext[ServiceStep]) -> None:
        super().__init__(context)
        self.timeout, self._has_tried = context.step.timeout, False
        self._base_url = context.step.base_url or (self._connection and self._connection.base_url) or None

    def _start_request(self, base_url: str | None = None) -> httpx.URL:
        """Applies the connection's headers and authentication, and returns the base URL."""
        settings = settings_for(self._context, self._connection_name, base_url or self._base_url, self.default_base_url)
        self._outgoing = build_request(self._context, _POST, settings)
        return self._outgoing.url

    def _finish_request(self, url: httpx.URL, body: Json, headers: dict[str, str] | None = None) -> None:
        for name, text in (headers or {}).items():
            self._outgoing.headers[name] = Header(header_value(name, text), self._outgoing.base_origin)
        self._outgoing = with_json(replace(self._outgoing, url=url), body)

    def describe(self) -> str | None:
        return f"POST {self._origin}" if self._has_tried else None

    def preview(self) -> Preview:
        return super().preview()._replace(url=self._origin)

    @property
    def _origin(self) -> str:
        """Leaves out the path, which is often the credential."""
        return f"{self._outgoing.url.scheme}://{self._outgoing.url.netloc.decode()}"

    async def send(self, deadline: float) -> Json:
        self._has_tried = True
        is_read = self._context.step.actual_effect is Effect.READ
        reply = await exchange(self._context, self._outgoing, deadline, is_read=is_read)
        self.status_code = reply.response.status_code
        return await asyncio.to_thread(self._read_reply, reply)

    def _read_reply(self, reply: Reply) -> Json:
        if error := self._error_in(reply, output := read_output(reply)):
            if reply.response.is_redirect:
                error = replace(error, hint="The server sent the request elsewhere. Check the step's address.")
            raise self._explain_error(error, reply.response.status_code, output["body"])
        try:
            return self._read_success(output["body"])
        except StepError as error:
            raise replace(error, output=output | (error.output or {})) from None

    def _read_success(self, body: Json) -> Json:
        """Returns the step's output, from the body of a 2xx reply."""
        return {}

    def _explain_error(self, error: StepError, status: int, body: Json) -> StepError:
        """Adds the service's own reason, and a hint, to the error for a status."""
        raise NotImplementedError


def settings_for(context: StepContext[Any], name: str | None, base_url: str | None, default_url: str) -> Connection:
    """Returns the named connection. Its base URL is `base_url`, else its own, else the service's, which is trusted."""
    settings = context.loaded.flow.connections[name] if name else _NO_CONNECTION
    if not (url := base_url or settings.base_url):
        context.trusted_hosts.add(parse_url(url := default_url).host)
    return settings.model_copy(update={"base_url": url})


def with_json(outgoing: Outgoing, body: Json) -> Outgoing:
    headers = outgoing.headers | {"content-type": Header("application/json")}
    return replace(outgoing, method="POST", headers=headers, content=values.dump(body))


def value_at(value: Json, *path: str | int) -> Json:
    """Returns None if there is nothing at the path, whatever the value's shape."""
    try:
        return dig(value, path)
    except LookupError:
        return None


def with_reason(error: StepError, reason: Json, hint: str | None = None) -> StepError:
    """Adds the service's reason to the message, unless it is markup such as a proxy's error page."""
    is_reason = isinstance(reason, str) and reason.strip() and not reason.lstrip().startswith("<")
    message = f"{error.message}: {reason.strip()}" if is_reason else error.message
    return replace(error, message=message, hint=hint or error.hint)

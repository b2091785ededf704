"""Describes an outside call, and tells a worker's services which step is making it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, unquote

from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from surefoot.activities.net.databases.query import Query
from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.http.file_bodies import FileBody
from surefoot.activities.net.mail.message import Email
from surefoot.activities.net.transport import RawRequest
from surefoot.activities.runtime.quick_steps import QuickSteps
from surefoot.drill.fixtures import parse_or_none
from surefoot.drill.targets import REQUEST, Target
from surefoot.drill.whole_flow import in_whole
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.steps import EffectStep, ExportStep
from surefoot.flow.values import Json
from surefoot.protocol import StepCall

caller: ContextVar[StepCall] = ContextVar("caller")

Around: TypeAlias = Callable[[Any, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""Wraps an activity. It takes the activity's argument, and a function that runs the activity."""


@dataclass(frozen=True)
class Call:
    target: Target
    method: str  # an HTTP method, DOWNLOAD, UPLOAD, LIST, MOVE, SQL, EMAIL or PLUGIN
    origin: str
    path: str
    query: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    body: Json = None  # parsed if it is JSON or a form, else text
    uses_connection: bool = False  # of a plugin, which then fails as a request does

    @classmethod
    def of_request(cls, raw: RawRequest) -> "Call":
        url, text = raw.url, (raw.content or b"").decode(errors="replace")
        is_form = raw.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
        body = dict(parse_qsl(text)) if is_form else parse_or_none(raw.content)
        body = raw.stream.given if isinstance(raw.stream, FileBody) else body
        return cls(
            Target(caller.get().step, raw.role),
            raw.method,
            f"{url.scheme}://{url.netloc.decode()}",
            unquote(url.raw_path.decode().partition("?")[0]),
            url.params.multi_items(),
            dict(raw.headers),
            (text or None) if body is None else body,
        )

    @classmethod
    def of_transfer(cls, method: str, server: FileServer, path: str, content: str | None = None) -> "Call":
        return cls(Target(caller.get().step), method, f"{server.type}://{server}", f"/{path.lstrip('/')}", body=content)

    @classmethod
    def of_query(cls, query: Query) -> "Call":
        return cls(
            Target(caller.get().step, query.role), "SQL", f"sql://{query.database.name}", "", body=query.to_json()
        )

    @classmethod
    def of_email(cls, server: FileServer, email: Email) -> "Call":
        return cls(Target(caller.get().step), "EMAIL", f"smtp://{server}", "", body=email.to_json())

    @classmethod
    def of_plugin(cls, loaded: LoadedFlow, plugin: EffectStep, arguments: Json) -> "Call":
        step = caller.get().step
        role = "hook" if isinstance(loaded.graph.vertices[step].step, ExportStep) else REQUEST
        return cls(
            Target(step, role),
            "PLUGIN",
            "",
            plugin.type,
            body=arguments,
            uses_connection=bool(plugin.connection_name()),
        )

    @property
    def url(self) -> str:
        query = "&".join(f"{name}={value}" for name, value in self.query)
        return f"{self.origin}{self.path}?{query}".removesuffix("?")


class CallerInterceptor(Interceptor):
    def __init__(self, around: Around = lambda message, run: run()) -> None:
        self._around = around

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self._around)


@dataclass
class _Inbound(ActivityInboundInterceptor):
    next: ActivityInboundInterceptor
    around: Around

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        message = input.args[0] if input.args else None
        if isinstance(message, StepCall):
            caller.set(in_whole(message))
        return await self.around(message, lambda: self.next.execute_activity(input))


class NothingInline(QuickSteps):
    """Turns off the inline path, which runs several steps in one activity and so hides which step made a call."""

    allows_inline = False

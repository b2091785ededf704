"""Gives each webhook, callback and REST request a span, under the sender's `traceparent`."""

from fastapi.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefoot import tracing


def traced_requests(app: ASGIApp) -> ASGIApp:
    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        is_for_programs = scope["type"] == "http" and scope["path"].startswith(("/hooks/", "/callbacks/", "/api/"))
        if not (is_for_programs and tracing.tracer()):
            return await app(scope, receive, send)

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                span.note({"http.response.status_code": message["status"]})
                if message["status"] >= 500:
                    span.fail(str(message["status"]))
            await send(message)

        with tracing.server_span(scope["method"], Headers(scope=scope)) as span:
            try:
                await app(scope, receive, send_and_note)
            finally:
                if (route := scope.get("route")) and scope["method"] in route.methods:
                    span.rename(f"{scope['method']} {route.path}")
                    span.note({"http.route": route.path})

    return handle

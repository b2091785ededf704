"""Declares and renders console pages."""

import contextlib
from collections.abc import Awaitable, Callable
from datetime import UTC, tzinfo
from functools import partial
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Request, Response, staticfiles
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.types import Scope

from surefoot.flow import limits
from surefoot.server.access import SESSION_COOKIE, Right, csrf_token
from surefoot.server.bodies import route_class
from surefoot.server.console import formatting
from surefoot.server.web import status_and_message

PAGE_SIZE = 50
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

router = APIRouter(include_in_schema=False)
_templates = Environment(
    loader=PackageLoader("surefoot.server.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= formatting.FILTERS
_templates.globals |= {"url": formatting.url}


class StaticFiles(staticfiles.StaticFiles):
    def __init__(self) -> None:
        super().__init__(packages=[("surefoot.server.console", "static")])

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"  # so that new pages never load old scripts after an upgrade
        return response


def page(
    path: str, right: Right | None = Right.VIEW, method: str = "GET", body_limit: int = limits.INPUT_BYTES
) -> Callable[[Callable[..., Awaitable[Response]]], None]:
    """Adds a console route. With no right, it needs no sign-in."""
    return partial(router.add_api_route, path, methods=[method], route_class_override=route_class(right, body_limit))


def zone_of(request: Request) -> tzinfo:
    """Returns the browser's time zone, which the console's script stores in a cookie."""
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(unquote(request.cookies["surefoot_zone"]))
    return UTC


def render(request: Request, template: str, status_code: int = 200, /, **names: Any) -> Response:
    user, query = getattr(request.state, "user", None), dict(request.query_params)
    names |= {
        "user": user,
        "may": {right.name.lower(): bool(user and right.is_held_by(user)) for right in Right},
        "csrf": csrf_token(request.cookies.get(SESSION_COOKIE, "")),
        "zone": zone_of(request),
        "section": names.get("section", request.url.path.split("/")[1]),
        "query": query,
        "here": lambda **changes: "?" + formatting.query_string(query | changes),
    }
    return HTMLResponse(_templates.get_template(template).render(names), status_code, _HEADERS)


async def error_page(request: Request, error: Exception) -> Response:
    status, message = status_and_message(error)
    if status == 401:
        wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
        return RedirectResponse(formatting.url("sign-in", next=None if wanted == "/" else wanted), 303)
    return render(request, "refusal.html", status, status=status, message=message)

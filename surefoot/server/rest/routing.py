"""Declares a route with its right and its shapes. The shapes are the client's own structs, not pydantic models."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Generic, ParamSpec, TypeAlias, TypeVar, get_type_hints

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from surefoot.exceptions import BadInputError
from surefoot.flow import limits, values
from surefoot.server.access import Right, require
from surefoot.server.web import json_response, read_body

P = ParamSpec("P")
T = TypeVar("T")
Limit: TypeAlias = Annotated[int, Query(ge=1, le=1_000)]
Cursor: TypeAlias = Annotated[str | None, Query(description="The `next` of the page before.")]

router = APIRouter(prefix="/api")
schemas: dict[str, Any] = {}


class Body(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A handler's parameter named `body`, of a subclass, is read from the request."""


class Refusal(msgspec.Struct):
    error: str


class Page(msgspec.Struct, Generic[T]):
    items: list[T]
    next: str | None


def page_of(found: Sequence[T], limit: int, key: Callable[[T], str]) -> Page[T]:
    """`found` holds more than `limit` if there is a next page."""
    return Page(list(found[:limit]), key(found[limit - 1]) if len(found) > limit else None)


def page_by_name(everything: Sequence[T], limit: int, cursor: str | None) -> Page[T]:
    def name(one: Any) -> str:
        return str(one["name"] if isinstance(one, dict) else one.name)

    return page_of([one for one in sorted(everything, key=name) if name(one) > (cursor or "")], limit, name)


def route(
    method: str, path: str, right: Right, *, status: int = 200, document: str | None = None
) -> Callable[[Callable[P, Awaitable[Any]]], None]:
    """`document` describes a body that the handler reads by itself, as YAML or JSON."""

    def add(handler: Callable[P, Awaitable[Any]]) -> None:
        @functools.wraps(handler)
        async def answer(*arguments: P.args, **keywords: P.kwargs) -> Response:
            result = await handler(*arguments, **keywords)
            return result if isinstance(result, Response) else json_response(result, status)

        shapes, extra = get_type_hints(handler), {}
        if body := shapes.get("body"):
            handler.__annotations__["body"] = Annotated[body, Depends(body_reader(body))]
            extra["requestBody"] = _described(body)
        if document:
            either = {kind: {"schema": {"type": "object"}} for kind in ("application/yaml", "application/json")}
            extra["requestBody"] = {"description": document, "required": True, "content": either}
        gives = {} if shapes["return"] is Response else _described(shapes["return"])
        router.add_api_route(
            path,
            answer,
            methods=[method],
            status_code=status,
            dependencies=[Depends(require(right))],
            description=f"{handler.__doc__ or ''} For {right.value}.".strip(),
            operation_id=handler.__name__,
            tags=[path.split("/")[1]],
            response_model=None,
            responses={status: gives, "default": _described(Refusal) | {"description": "Why it was refused"}},
            openapi_extra=extra,
        )

    return add


def body_reader(shape: type[T], limit: int = limits.INPUT_BYTES) -> Callable[[Request], Awaitable[T]]:
    async def read(request: Request) -> T:
        try:
            return msgspec.convert(values.parse((await read_body(request, limit)).decode() or "{}"), shape)
        except (ValueError, msgspec.ValidationError) as error:
            raise BadInputError(f"The body cannot be used: {error}") from None

    return read


def _described(shape: Any) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([shape], ref_template="#/components/schemas/{name}")
    schemas.update(components)
    return {"content": {"application/json": {"schema": schema}}}

"""JSON request bodies. FastAPI validates them against Pydantic models, once the caller has been authorised."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel
from starlette.datastructures import MutableHeaders

from surefoot.flow import limits, values
from surefoot.server.access import Right, authorize
from surefoot.server.web import BAD_BODY, read_body
from surefoot.store.actors import Actor, Via, acting_as


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _check_shape(cls, value: Any) -> Any:
        if not isinstance(value, dict):  # FastAPI would take an `ExactFloat` for an object with no fields
            raise ValueError("it must be a JSON object")
        # Pydantic would build an error for every unknown key, and the sign-in route is open to anyone.
        if unknown := value.keys() - {field.alias for field in cls.model_fields.values()}:
            raise ValueError(f"Object contains unknown field `{min(unknown)}`")
        return value


def route_class(right: Right | None, body_limit: int = limits.INPUT_BYTES) -> type[APIRoute]:
    """FastAPI reads a body before it runs any dependency, so the right is checked by the route itself."""

    class JsonRequest(Request):
        async def body(self) -> bytes:
            if not hasattr(self, "_body"):
                self._body = await read_body(self, body_limit) or b"{}"
            return self._body

        async def json(self) -> values.Json:
            try:
                return values.parse((await self.body()).decode())  # keeps every digit of a number
            except ValueError as error:
                raise HTTPException(400, f"{BAD_BODY}: {error}") from None

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def authorize_and_handle(request: Request) -> Response:
                actor = await authorize(request, right) if right else Actor(via=Via.CONSOLE)
                # A body is JSON whatever its label says: `curl -d` labels it as a form.
                MutableHeaders(scope=request.scope)["content-type"] = "application/json"
                with acting_as(actor):
                    return await handle(JsonRequest(request.scope, request.receive))

            return authorize_and_handle

    return Route

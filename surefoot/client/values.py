"""The values that flows keep between runs."""

from surefoot.client.context import Service
from surefoot.exceptions import BadInputError
from surefoot.flow import limits, values
from surefoot.flow.values import Json
from surefoot.store import audit, flows


class Values(Service):
    """What `get_value` and `set_value` steps read and write."""

    async def get(self, flow: str, key: str, *, masked: bool = False) -> Json:
        return await (self._database.show if masked else self._database.read)(flows.get_value, flow, key)

    async def all(self, flow: str, *, masked: bool = False) -> dict[str, Json]:
        return await (self._database.show if masked else self._database.read)(flows.all_values, flow)

    async def set(self, flow: str, key: str, value: Json) -> None:
        if not flows.is_value_key(key):
            raise BadInputError(f"A key must be 1 to {limits.VALUE_KEY_CHARACTERS} printable characters")
        try:
            copy = values.from_python(value)
        except ValueError as error:
            raise BadInputError(f"The value is not JSON: {error}") from None
        await self._database.write(audit.noting(flows.set_value, "flow.set_value", flow, flow=flow), flow, key, copy)

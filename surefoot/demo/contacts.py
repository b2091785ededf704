"""The shop's contacts and customers: two lists for a flow to keep in step."""

from datetime import date, timedelta
from typing import Any

from aiohttp import web

_PAGE_SIZE = 2


class Contacts:
    def __init__(self) -> None:
        self._contacts: dict[str, dict[str, Any]] = {}
        self._day = date(2026, 3, 1)  # each change takes a day, so that the manual can show the times
        self.customers: dict[str, dict[str, Any]] = {}
        for number in (1, 2, 3):
            self._change(f"C-{number}", {"email": f"c{number}@example.com"})

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/contacts", self._list_contacts),
            web.patch("/contacts/{id}", self._change_contact),
            web.post("/customers", self._save_customer),
            web.get("/customers/{id}", self._find_nobody),
            web.put("/customers/{id}", self._save_customer),
        ]

    def _change(self, key: str, fields: dict[str, Any]) -> None:
        self._contacts[key] = self._contacts.get(key, {"id": key}) | fields | {"updated_at": self._day.isoformat()}
        self._day += timedelta(days=1)

    async def _find_nobody(self, _: web.Request) -> web.Response:
        """The demo's missing customer."""
        raise web.HTTPNotFound

    async def _list_contacts(self, request: web.Request) -> web.Response:
        since, after = request.query.get("since", ""), request.query.get("after", "")
        found = [one for key, one in sorted(self._contacts.items()) if key > after and one["updated_at"] >= since]
        following = found[_PAGE_SIZE - 1]["id"] if len(found) > _PAGE_SIZE else None
        return web.json_response({"data": found[:_PAGE_SIZE], "next": following})

    async def _change_contact(self, request: web.Request) -> web.Response:
        self._change(request.match_info["id"], dict(await request.post()))
        return web.Response(status=204)

    async def _save_customer(self, request: web.Request) -> web.Response:
        customer, key = await request.json(), request.match_info.get("id")
        if key and key not in self.customers:
            return web.json_response({"error": "There is no such customer"}, status=404)
        self.customers[key := key or str(41 + len(self.customers))] = customer
        return web.json_response({"id": key} | customer)

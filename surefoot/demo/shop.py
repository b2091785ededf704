"""A small shop API that fails in the ways real ones do."""

import contextlib
import re
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from surefoot.demo.contacts import Contacts

_ORDERS = [
    {"id": f"A-{number}", "customer": "C-404", "total": 250 * number, "sku": "tea", "zip": "02134", "status": "new"}
    | {19: {"zip": "2134"}, 21: {"sku": "jam"}, 23: {"zip": "6511"}}.get(number, {})
    for number in range(17, 29)
]
LABEL = b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n%%EOF\n"
_LOSES_THE_REPLY_FOR = "A-25"


class Shop:
    def __init__(self) -> None:
        self.order_requests = 0
        self.payments: list[dict[str, Any]] = []
        self.refunds: list[str] = []
        self.shipments: list[str] = []
        self.documents: list[bytes] = []
        self.contacts = Contacts()

    @contextlib.asynccontextmanager
    async def open(self, port: int = 0) -> AsyncIterator[int]:
        """Listens on loopback, and yields the port."""
        app = web.Application()
        app.router.add_get("/orders", self._list_orders)
        app.router.add_get("/reviews", self._list_reviews)
        app.router.add_get("/labels/{order}", self._give_label)
        app.router.add_post("/documents", self._take_document)
        app.router.add_post("/notes", self._take_note)
        app.router.add_post("/payments", self._take_payment)
        app.router.add_get("/payments", self._find_payments)
        app.router.add_post("/refunds", self._take_refund)
        app.router.add_post("/shipments", self._take_shipment)
        app.add_routes(self.contacts.routes())
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    async def _list_orders(self, _: web.Request) -> web.Response:
        self.order_requests += 1
        if self.order_requests <= 2:
            return web.json_response({"error": "overloaded"}, status=503)
        return web.json_response({"orders": _ORDERS})

    async def _list_reviews(self, _: web.Request) -> web.Response:
        return web.Response(text='{"reviews": [{"stars": 5', content_type="application/json")

    async def _give_label(self, request: web.Request) -> web.Response:
        headers = {"Content-Disposition": 'attachment; filename="label.pdf"'}
        return web.Response(body=LABEL, content_type="application/pdf", headers=headers)

    async def _take_document(self, request: web.Request) -> web.Response:
        if not isinstance(document := (await request.post()).get("document"), web.FileField):
            return web.json_response({"error": "`document` must be a file"}, status=422)
        self.documents.append(content := document.file.read())
        return web.json_response({"name": document.filename, "bytes": len(content)}, status=201)

    async def _take_note(self, request: web.Request) -> web.Response:
        return web.json_response(await request.json(), status=201)

    async def _take_payment(self, request: web.Request) -> web.Response:
        self.payments.append(await request.json())
        return _drop(request)

    async def _find_payments(self, request: web.Request) -> web.Response:
        return web.json_response([one for one in self.payments if one["order"] == request.query.get("order")])

    async def _take_refund(self, request: web.Request) -> web.Response:
        self.refunds.append((refund := await request.json())["order"])
        return web.json_response(refund, status=201)

    async def _take_shipment(self, request: web.Request) -> web.Response:
        shipment = await request.json()
        if not re.fullmatch(r"\d{5}", str(shipment.get("zip"))):
            return web.json_response({"error": "A zip code has five digits"}, status=422)
        if shipment.get("sku") == "jam":
            return web.json_response({"error": "OUT_OF_STOCK"}, status=409)
        self.shipments.append(shipment["order"])
        return _drop(request) if shipment["order"] == _LOSES_THE_REPLY_FOR else web.json_response(shipment, status=201)


def _drop(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()

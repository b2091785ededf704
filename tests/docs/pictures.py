"""Takes the pictures in `docs/images`, from the demo and two more flows. Run it with `make pictures`."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

import httpx
from playwright.async_api import async_playwright

import surefoot
from surefoot import demo
from surefoot.flow.document import parse_document
from surefoot.server.app import bind, serving, url_of
from tests.support.cluster import ignore_own_settings
from tests.support.servers import TemporalServer
from tests.support.waiting import until

IMAGES = Path(__file__).parents[2] / "docs" / "images"
REFUND = "name: refund\nsteps: {ask: {type: approval, message: Refund 240.00 EUR for order A-12?}}"
SIGN_UPS = "name: sign-ups\ntrigger: {webhook: {public: true, while_paused: hold}}\nsteps: {done: {type: stop}}"


async def prepare(client, url, shop_port):
    flow = await client.flows.deploy(demo.flow_for(shop_port))
    await client.start(parse_document(REFUND, "refund.yaml"))
    await client.flows.deploy(parse_document(SIGN_UPS, "sign-ups.yaml"))
    await client.flows.pause("sign-ups", by="ops")
    async with httpx.AsyncClient(trust_env=False) as web:
        for number in range(3):
            await web.post(f"{url}/hooks/sign-ups", json={"id": number})
    await until(client.waits.list)
    return await client.run(flow.name)


async def take_all(page, client, run):
    async def take(name, path, height):
        await page.set_viewport_size({"width": 1400, "height": height})
        await page.goto(path)
        await page.locator("#preview:not(:has(.preview))").wait_for(state="detached")
        await page.screenshot(path=IMAGES / f"{name}.png")

    (error,) = (one for one in await client.errors.list() if one.trace_key == "A-19")
    await take("inbox", "/", 520)
    await take("run", f"/runs/{run.run_id}?step=reviews", 900)
    await client.errors.set_fields(error.id, {"zip": "02134"}, by="ops")
    await take("errors", f"/errors?error={error.id}", 900)
    await client.errors.retry([error.id], by="ops")
    await take("record", "/record?key=A-19", 520)


async def main(folder):
    listener = bind("127.0.0.1", 0)
    url, settings = url_of("127.0.0.1", listener), surefoot.Settings(home=folder / "home")
    async with (
        TemporalServer.serve(folder) as temporal,
        surefoot.Client(temporal.client, settings=settings) as client,
        client.worker(sweep=False),
        serving(client, listener),
        demo.Shop().open() as shop_port,
        async_playwright() as playwright,
    ):
        run = await prepare(client, url, shop_port)
        browser = await playwright.chromium.launch(executable_path=os.getenv("CHROMIUM") or shutil.which("chromium"))
        page = await browser.new_page(base_url=url)
        token = (await client.users.add("ops", "admin")).token
        await page.request.post("/session", data={"token": token}, headers={"X-CSRF-Token": "-"})
        await take_all(page, client, run)


if __name__ == "__main__":
    ignore_own_settings()
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))

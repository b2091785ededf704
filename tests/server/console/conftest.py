import os
import shutil
import uuid

import pytest
from playwright.async_api import async_playwright, expect

from surefoot.flow.document import parse_document
from tests.support.flows import flow_text

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
async def browser():
    """The headless shell comes first, as the whole browser spends 1.5 s of CPU time on each window's own toolbar."""
    found = filter(
        None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"))
    )
    program = os.environ.get("CHROMIUM") or next(found, None)
    assert program, "The console's tests need Chromium on PATH, as from `apt install chromium`, or its path in CHROMIUM"
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program)


@pytest.fixture
async def visitor(browser, web):
    """A page that nobody is signed in to. A script's error, a CSP violation or a request to another host fails the test."""
    origin, faults = str(web.base_url).rstrip("/"), []
    async with await browser.new_context(base_url=origin, viewport={"width": 1400, "height": 900}) as context:
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        page.on("response", lambda response: response.status < 500 or faults.append(response.url))
        yield page
    assert faults == []


@pytest.fixture
def sign_in(visitor, client):
    async def sign_in(role, name=None, **grants):
        user = await client.users.add(name or uuid.uuid4().hex, role, **grants)
        await visitor.request.post("/session", data={"token": user.token}, headers={"X-CSRF-Token": "-"})
        return visitor

    return sign_in


@pytest.fixture
async def page(sign_in):
    return await sign_in("admin", "ops")


@pytest.fixture
def deploy(client, api):
    """As from a file, so that the text is kept."""
    return lambda text, **how: client.flows.deploy(parse_document(flow_text(text, api.url), "flow.yaml"), **how)

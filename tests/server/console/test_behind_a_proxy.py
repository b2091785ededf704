import re

import pytest
from playwright.async_api import expect

import surefoot
from tests.support.cluster import Cluster
from tests.support.exports import orders, sent
from tests.support.flows import flow_data
from tests.support.pages import button, link
from tests.support.reverse_proxy import https_proxy
from tests.support.waiting import until

FLOW = """
steps:
  ask: {type: approval, message: Ship them?}
  push: {type: export, collection: orders, request: {url: API/orders, json: "{{ record }}"}}
output: "{{ run.url }}"
"""


@pytest.fixture
async def deployment(temporal, postgres, postgres_template, settings):
    """PostgreSQL, two workers, and `serve` behind the proxy."""
    database_url = postgres.new_database(postgres_template)
    async with https_proxy(lambda: upstream) as url:
        own = surefoot.Settings(
            home=settings.home, task_queue=settings.task_queue, database_url=database_url, public_url=url
        )
        async with Cluster.join(temporal, own) as cluster:
            cluster.shell.environment["SUREFOOT_PUBLIC_URL"] = url
            server = cluster.shell.start("serve", "--no-worker", "--port", 0)
            await cluster.add_workers(2)
            upstream = (await until(lambda: re.search(r"http://127.0.0.1:\d+", server.stderr)))[0]
            yield url, cluster.client
    await temporal.client.get_schedule_handle(f"surefoot/{settings.task_queue}/sweeper").delete()


async def test_an_operators_day_on_postgresql_with_two_workers_behind_https(browser, deployment, api):
    (url, client), requested = deployment, []
    await client.records.load("orders", orders("A-17"))
    api.script("/orders", 400, 200)
    run_id = await client.start(flow_data(FLOW, api.url))
    token = (await client.users.add("ops", "admin")).token
    async with await browser.new_context(ignore_https_errors=True) as context:
        page = await context.new_page()
        page.on("request", lambda request: requested.append(request.url))
        await page.goto((await until(client.waits.list))[0].url)
        await page.get_by_label("Your token").fill(token)
        await button(page, "Sign in").click()
        await page.get_by_label("Comment").fill("Go")
        (cookie,) = (one for one in await context.cookies() if one["name"] == "surefoot_session")
        assert cookie["secure"]
        assert cookie["httpOnly"]
        assert await page.evaluate("fetch('/api/flows/test/pause', {method: 'POST'}).then((r) => r.status)") == 403
        await button(page, "Approve").click()
        await expect(page.get_by_text("Approved by ops")).to_be_visible()
        await page.goto((await client.wait(run_id)).output)
        await page.goto(f"{url}/records/")  # a redirect that the framework makes
        await link(page, "Inbox").click()
        await link(page, "Review").click()
        await page.wait_for_url("**/errors?*")
        await link(page, "A-17").click()
        await button(page, "Retry").click()
        await expect(page.get_by_text("It went through")).to_be_visible()
        await link(page, "Inbox").click()
        await expect(page.get_by_text("Nothing needs you")).to_be_visible()
        await page.get_by_label("A record's key").fill("A-17")
        await page.keyboard.press("Enter")
        await expect(page.locator(".events strong")).to_have_text(["Failed", "Sent, in a retry by ops"])
        await page.wait_for_load_state()
        await button(page, "Sign out").click()
        await page.wait_for_url("**/sign-in")
        assert "surefoot_session" not in {one["name"] for one in await context.cookies()}
    assert [one for one in requested if not one.startswith(url)] == []
    assert sent(api) == {"A-17": 2}

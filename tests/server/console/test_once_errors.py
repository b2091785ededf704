from playwright.async_api import expect
from temporalio import activity

import surefoot
from tests.support.once import Order, Receipt
from tests.support.pages import button, link
from tests.support.waiting import until

ALERT = """
    name: alert
    trigger: {events: errors_queued}
    steps: {tell: {type: http, method: POST, url: API/tell, json: "{{ trigger }}"}}
    """


@activity.defn
@surefoot.once(key=lambda order: order.id)
async def charge(order: Order) -> Receipt:
    raise OSError("<b>reset</b>")


async def test_people_hear_of_an_unknown_call_and_give_its_result(
    page, own_worker, client, web, deploy, api, sweep, as_role
):
    await deploy(ALERT)
    shop = await own_worker(charge)
    await shop.fail()
    (error,) = await client.errors.list()
    await sweep()
    (told,) = await until(lambda: api.received("/tell"))
    assert told.json["url"].endswith(f"/errors?error={error.id}")
    assert (
        'surefoot_once_unknown_outcomes{activity="charge",workflow="Checkout"} 1.0' in (await web.get("/metrics")).text
    )

    await page.goto("/")
    await expect(page.get_by_text("1 activity call of workflow:Checkout may or may not have arrived")).to_be_visible()
    await link(page, "Settle").click()
    await link(page, "A1").click()
    await expect(page.locator(".panel")).to_contain_text("OSError: <b>reset</b>")
    await page.get_by_label("Its result").fill('{"number": 12345678901234567890}')
    await button(page, "Yes, it arrived").click()
    await expect(page.locator(".panel")).to_contain_text("Resolved as delivered by ops")

    assert await shop.run() == {"number": 12345678901234567890}
    assert (await client.audit.list())[0].action == "error.resolve"
    assert (await web.get(f"/api/errors/{error.id}/preview", headers=await as_role("admin"))).json()["sends"] is False

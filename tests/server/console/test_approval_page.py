from playwright.async_api import expect

from tests.support.waiting import until


async def test_a_link_leads_through_sign_in_to_a_decision_on_a_phone(visitor, client, start):
    run_id = await start(f"steps: {{ask: {{type: approval, message: Refund {'9' * 80}}}}}")
    (wait,) = await until(client.waits.list)
    await visitor.set_viewport_size({"width": 360, "height": 700})
    await visitor.goto(f"/approvals/{wait.id}")
    await visitor.get_by_label("Your token").fill((await client.users.add("ops", "manage")).token)
    await visitor.get_by_role("button", name="Sign in").click()
    await visitor.get_by_label("Comment").fill("Fine")
    assert await visitor.evaluate("document.documentElement.scrollWidth") == 360
    await visitor.get_by_role("button", name="Approve").click()
    await expect(visitor.get_by_text("Approved by ops")).to_be_visible()
    assert (await client.wait(run_id)).steps["ask"].output["comment"] == "Fine"

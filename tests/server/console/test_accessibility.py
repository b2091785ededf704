import pytest
from axe_playwright_python.async_playwright import Axe

from surefoot.server import console
from tests.support.api import DROP, reply
from tests.support.exports import by_id, export, orders
from tests.support.waiting import until

BUSY = """
name: busy
inputs: {note: {default: hello}, urgent: {type: boolean, default: false}}
steps:
  read: {type: http, url: API/bad, on_error: continue}
  each: {type: loop, range: [1, 2], steps: {double: {type: set, value: 2}}}
  pay: {type: http, method: POST, url: API/pay, undo: {type: http, method: POST, url: API/refund}}
  ship: {type: http, method: POST, url: API/ship}
"""
# Checks the page. With all the rules, it then opens and checks each of the page's own dialogs and menus.
CHECK = """async (rules) => {
  const found = [];
  const check = async (part) => {
    const options = { resultTypes: ["violations"], preload: false, ...(rules && { runOnly: rules }) };
    for (const { id, impact, nodes } of (await axe.run(part, options)).violations) {
      if (["serious", "critical"].includes(impact)) found.push(`${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    }
  };
  await check(document);
  for (const part of rules ? [] : document.querySelectorAll("dialog:not([open], #confirm), [popover]")) {
    for (const blank of part.querySelectorAll("h2:empty, button:empty:not([role])")) blank.append("Set by a script");
    part.popover ? part.showPopover() : part.showModal();
    await check(part);
    part.popover ? part.hidePopover() : part.close();
  }
  return found;
}"""


@pytest.fixture
async def paths(client, deploy, start, load, api):
    """A view of every page, with something in each of its parts."""
    await load(orders("a", "b", "c"))
    await client.secrets.set("KEY", "hunter2-hunter2")
    await client.connections.deploy({"crm": {"base_url": api.url}})
    api.script("/orders", by_id(a=reply(400, {"message": "No zip", "code": 7}), b=DROP))
    api.script("/bad", 400)
    api.script("/ship", DROP)
    await deploy(export("only_changed: true,"))
    await deploy(BUSY)
    asking = await start("name: asks\nsteps: {ask: {type: approval, message: Pay?}}")
    exported, failed = await client.run("test"), await client.run("busy")
    (wait,) = await until(client.waits.list)
    yield [
        *("/", "/dashboard", "/flows", "/runs?status=failed", "/records", "/record?key=a", "/nowhere", "/sign-in"),
        *(
            "/connections",
            "/secrets",
            "/users",
            "/new-flow",
            "/audit",
            "/flows/test/sync",
            "/flows/busy?step=pay",
            "/flows/busy?view=yaml",
        ),
        *(f"/errors?error={error.id}" for error in await client.errors.list()),
        *(f"/runs/{failed.run_id}?view={view}" for view in ("graph", "timeline", "data")),
        f"/runs/{exported.run_id}?view=logs",
        f"/approvals/{wait.id}",
    ]
    await client.cancel(asking)


@pytest.mark.slow
async def test_no_page_or_dialog_has_a_serious_violation_in_either_theme(page, paths):
    unseen = [one.path for one in console.router.routes if "GET" in one.methods]
    seen = [one for one in console.router.routes for path in paths if one.path_regex.match(path.partition("?")[0])]
    parts = {"/oauth2/callback", "/errors/{error_id}/preview"}  # the frame of "/nowhere", and a part of a panel
    assert set(unseen) - {one.path for one in seen} == parts
    script, found = Axe().axe_script, {}

    async def check(name):
        await page.evaluate(script)
        for scheme, rules in (("light", None), ("dark", ["color-contrast"])):
            await page.emulate_media(color_scheme=scheme)
            for violation in await page.evaluate(CHECK, rules):
                found.setdefault(violation, f"{name}, {scheme}")

    for path in paths:
        await page.goto(path)
        await page.locator("#preview:not(:has(.preview))").wait_for(state="detached")
        await check(path)
    await page.goto("/secrets")
    await page.get_by_role("button", name="Delete").click()
    await check("a confirmation")
    assert not found, "\n".join(f"{where}: {violation}" for violation, where in found.items())

import json
import re

from playwright.async_api import expect

from tests.support.pages import button, choose, in_dialog, link, type_into

FLOW = """
    # Keeps the shop's ratings.
    steps:
      reviews:   # flaky since May
        type: http
        url: API/reviews
      stars: {type: set, value: "{{ steps.reviews.output.body }}"}
      done: {type: set, value: 01234}
    """


async def text_of(client, name="test"):
    return (await client.editor.source(name)).text


async def save(page, version):
    await button(page, "Save").click()
    await expect(page.get_by_text(f"Saved as version {version}")).to_be_visible()


async def test_continuing_on_failure_lets_the_run_complete(page, deploy, client, api):
    api.script("/reviews", 404)
    await deploy(FLOW)
    before = await text_of(client)
    await page.goto("/flows/test")
    await button(page, "Run").click()
    await in_dialog(page, "Run").click()
    await expect(link(page, "reviews, failed")).to_be_visible()
    await choose(page, "reviews", "Continue workflow on failure")
    await expect(page.get_by_text("On fail: skip")).to_be_visible()
    await button(page, "Save and run").click()
    await in_dialog(page, "Run").click()
    await expect(page.get_by_text("Completed")).to_be_visible()
    await expect(link(page, "stars, skipped")).to_be_visible()
    assert await text_of(client) == before.replace("/reviews\n", "/reviews\n    on_error: skip\n")
    assert (await client.editor.source("test")).deployed_by == "ops"


async def test_steps_are_set_up_added_deactivated_and_removed(page, deploy, client, sign_in):
    await deploy(FLOW)
    await page.goto("/flows/test?step=reviews")
    await expect(page.locator("#waits .tag")).to_have_text(["1s", "2s", "4s"])
    await type_into(page, "Max attempts", "3")
    await type_into(page, "Initial interval", "5s")
    await expect(page.locator("#waits .tag")).to_have_text(["5s", "10s"])
    await sign_in("manage")  # as in another tab, which must not cost this one its draft
    await choose(page, "stars", "Remove")
    await button(page, "Menu of done").press("Enter")
    await button(page, "Deactivate").press("Enter")
    await choose(page, "reviews", "Add a step after this")
    await page.get_by_label("Name", exact=True).fill("rest")
    await page.get_by_role("radio", name=re.compile("^wait")).check()
    await in_dialog(page, "Add").click()
    await page.get_by_label("Duration").fill("2m")
    await save(page, 2)
    steps = (await client.flows.stored("test")).data["steps"]
    assert steps["reviews"]["retry"] == {"max_attempts": 3, "initial_interval": "5s"}
    assert list(steps.items())[1:] == [
        ("rest", {"type": "wait", "duration": "2m"}),
        ("done", {"type": "set", "value": "01234", "disabled": True}),
    ]


async def test_the_yaml_view_names_the_line_and_a_newer_save_is_not_overwritten(page, deploy, client):
    await deploy(FLOW)
    text = await text_of(client)
    await page.goto("/flows/test?view=yaml")
    await page.get_by_label("The flow as YAML").fill(text.replace("url:", "urll:"))
    await expect(page.get_by_label("Problems")).to_contain_text(re.compile("Line 6.*Did you mean url"))
    await button(page, "Save").click()
    await expect(page.get_by_text("Nothing was saved")).to_be_visible()
    await page.get_by_label("The flow as YAML").fill(mine := f"{text}# mine\n")
    await deploy("steps: {theirs: {type: stop}}", by="night-shift")
    await button(page, "Save").click()
    await expect(page.get_by_text("was deployed after version 1")).to_be_visible()
    await expect(page.get_by_text("night-shift has saved version 2")).to_be_visible()
    await expect(page.get_by_label("The flow as YAML")).to_have_value(mine)
    assert "theirs" in await text_of(client)


async def test_a_paused_flow_is_enabled_from_the_toolbar_and_paused_from_the_list(page, deploy, client, web):
    await deploy("trigger: {webhook: {public: true}}\npause_after: 1\nsteps: {a: {type: stop, fail: broken}}")
    await web.post("/hooks/test?wait=true")
    await page.goto("/flows")
    await expect(page.get_by_text("Auto-disabled after 1")).to_be_visible()
    await link(page, "test").click()
    await button(page, "Enable").click()
    await expect(button(page, "Pause")).to_be_visible()
    assert (await web.post("/hooks/test?wait=true")).status_code == 200
    await client.flows.enable("test")
    await page.goto("/flows")
    await button(page, "Pause").click()
    await expect(page.get_by_text("Paused by ops")).to_be_visible()


async def test_a_new_flow_is_written_and_run_with_input(page, client):
    await page.goto("/new-flow?view=yaml")
    text = "name: two words\ninputs: {who: {required: true}}\nsteps: {a: {type: set, value: 1}}\noutput: '{{ input }}'"
    await page.get_by_label("The flow as YAML").fill(text)
    await button(page, "Save").click()
    await page.wait_for_url("**/flows/two%20words")
    await link(page.get_by_label("Main"), "Flows").click()
    await button(page, "Run").click()
    await page.get_by_label("who").fill("007")
    await page.get_by_text("Input as JSON").click()
    await page.get_by_label("Input as JSON").fill('{"n": 12345678901234567890}')
    await in_dialog(page, "Run").click()
    await expect(link(page, "a, succeeded")).to_be_visible()
    assert (await client.wait((await client.list())[0].run_id)).output == {"n": 12345678901234567890, "who": "007"}


async def test_a_flow_from_json_or_an_automation_is_edited_as_yaml(page, client, tmp_path, api):
    automation = {
        "name": "test",
        "action": "export",
        "type": "orders",
        "file_configs": [{"template": "{{ data.id }}"}],
        "connection": {"type": "http", "address": api.url},
    }
    flow = {"name": "test", "steps": {"export_1": {"type": "set", "value": "no"}}}
    for version, written in ((2, automation), (4, flow)):
        (file := tmp_path / "flow.json").write_text(json.dumps(written))
        await client.flows.deploy(file)
        before = (await client.flows.stored("test")).data
        await page.goto("/flows/test")
        await choose(page, "export_1", "Deactivate")
        await save(page, version)
        before["steps"]["export_1"]["disabled"] = True
        assert (await client.flows.stored("test")).data == before
        assert "\n    disabled: true\n" in await text_of(client)


async def test_changes_are_undone_one_at_a_time(page, deploy):
    await deploy(FLOW)
    await page.goto("/flows/test")
    await choose(page, "stars", "Remove")
    await choose(page, "done", "Deactivate")
    await expect(page.get_by_text("Deactivated")).to_be_visible()
    await page.keyboard.press("Control+z")
    await expect(page.get_by_text("Deactivated")).to_be_hidden()
    await expect(link(page, "stars")).to_be_hidden()
    await button(page, "Undo").click()
    await expect(link(page, "stars")).to_be_visible()
    await expect(page.get_by_text("Not saved")).to_be_hidden()
    await expect(button(page, "Undo")).to_be_disabled()


async def add_setting(page, key, within="Add a setting"):
    await page.get_by_text(within, exact=True).click()
    await page.locator(f'.spare [data-key="{key}"]').click()


async def test_nested_keys_and_those_of_the_flow_are_set_through_forms(page, deploy, client):
    await deploy(FLOW)
    await page.goto("/flows/test?step=reviews")
    await add_setting(page, "when")
    await type_into(page, "When", "{{ vars.on }}")
    await add_setting(page, "undo")
    await page.locator('[data-field="undo.url"]').fill("http://127.0.0.1/x #1")
    await link(page, "Flow settings").click()
    await expect(link(page, "reviews")).to_contain_text(re.compile("When vars.on.*Undo: http", re.DOTALL))
    await expect(page.get_by_role("heading", name="Flow settings")).to_be_visible()
    await add_setting(page, "vars")
    await page.get_by_label("New name in vars").fill("on")
    await page.keyboard.press("Enter")
    await type_into(page, "on", "true")
    await add_setting(page, "trigger")
    await page.locator('.spare [data-key="trigger.events"]').click()
    await page.get_by_label("run_failed").check()
    await save(page, 2)
    saved = (await client.flows.stored("test")).data
    assert saved["steps"]["reviews"]["undo"] == {"type": "http", "url": "http://127.0.0.1/x #1"}
    assert saved["vars"] == {"on": True}
    assert saved["trigger"] == {"events": ["run_failed"]}


async def test_only_what_is_on_the_screen_is_run(page, deploy, client):
    await deploy("steps: {a: {type: set, value: {n: 1}}}\noutput: '{{ steps.a.output }}'")
    await page.goto("/flows/test?step=a")
    await page.get_by_label("Read as").select_option("yaml")
    await page.get_by_label("Value (required)").fill("{n: ")
    await page.locator("#start").click()
    await in_dialog(page, "Run").click()
    await expect(page.get_by_role("dialog")).to_contain_text("What you typed in value of a was refused")
    await in_dialog(page, "Cancel").click()
    await button(page, "Drop it").click()
    await expect(page.get_by_label("Value (required)")).to_have_value("{n: 1}")
    await deploy("steps: {theirs: {type: set, value: 2}}")
    await page.locator("#start").click()
    await in_dialog(page, "Run").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Version 2 of test was deployed after version 1")
    assert await client.list() == []
    await in_dialog(page, "Cancel").click()
    await page.get_by_label("Value (required)").fill("Order #5")
    await button(page, "Replace it with my draft").click()
    await expect(page.get_by_text("Saved as version 3")).to_be_visible()
    await page.locator("#start").click()
    await in_dialog(page, "Run").click()
    await expect(link(page, "a, succeeded")).to_be_visible()
    assert (await client.wait((await client.list())[0].run_id)).output == "Order #5"


async def test_a_draft_outlives_a_lost_request_a_reload_and_its_flow(page, deploy, client):
    page.on("dialog", lambda dialog: dialog.accept())
    await deploy(FLOW)
    await page.goto("/flows/test?step=done")
    await page.route("**/drafts*", lambda route: route.abort())
    await type_into(page, "Value (required)", "*no: #1")
    await expect(page.get_by_text("What you typed is kept")).to_be_visible()
    await page.unroute("**/drafts*")
    await save(page, 2)
    await page.get_by_label("Value (required)").fill("half typed")
    await client.flows.delete("test")
    await page.reload()
    await expect(page.get_by_label("Value (required)")).to_have_value("half typed")
    await button(page, "Save").click()
    await expect(page.get_by_text("Nothing was saved. The flow test has been deleted")).to_be_visible()
    await page.keyboard.press("Escape")
    await button(page, "Create it again from my draft").click()
    await expect(page.get_by_text("Saved as version 1")).to_be_visible()
    assert "# flaky since May" in await text_of(client)
    assert (await client.flows.stored("test")).data["steps"]["done"]["value"] == "half typed"


async def test_a_taken_name_is_explained_and_a_long_one_leaves_the_buttons_in_view(page, deploy):
    await deploy(FLOW)
    await page.goto("/new-flow?panel=flow")
    await page.get_by_label("Name (required)").fill("test")
    await button(page, "Save").click()
    await expect(page.get_by_text("There is already a flow named test. Choose another name")).to_be_visible()
    await page.get_by_label("Name (required)").fill("W" * 100)
    await button(page, "Save").click()
    await page.wait_for_url("**/flows/WWW*")
    await expect(button(page, "Save")).to_be_in_viewport(ratio=1)
    await page.goto("/flows")
    await expect(button(page, "Run").first).to_be_in_viewport(ratio=1)


async def test_a_dry_run_tries_the_draft_and_does_not_save_it(page, deploy, client, api):
    await deploy("steps: {pay: {type: http, method: POST, url: API/old}}")
    await page.goto("/flows/test?step=pay")
    await page.locator('[data-field="url"]').fill(f"{api.url}/new")
    await page.locator("#start").click()
    await page.get_by_label("Dry run").check()
    await in_dialog(page, "Run").click()
    await expect(page.locator(".live")).to_contain_text(re.compile("Completed.*Dry run"))
    await expect(page.get_by_text("Not saved")).to_be_visible()
    assert (await client.get((await client.list())[0].run_id)).would_send[0].url == f"{api.url}/new"
    assert "/old" in await text_of(client)
    assert api.log == []

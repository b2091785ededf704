def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def in_dialog(page, name):
    return button(page.get_by_role("dialog"), name)


async def choose(page, step, item):
    await button(page, f"Menu of {step}").click()
    await button(page, item).click()


async def type_into(page, label, text):
    await page.get_by_label(label, exact=True).fill(text)
    await page.keyboard.press("Tab")

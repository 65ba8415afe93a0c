"""Use the HTML report in a browser, as its reader would."""


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def press(page, *keys):
    page.focus("#stage")
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def go_to(page, node):
    page.fill("#search", f"#{node}")
    page.keyboard.press("Enter")


def selected(page):
    settle(page)
    return int(page.get_attribute("#stage", "aria-activedescendant").removeprefix("node-"))


def rule(page):
    return " ".join(page.locator("#node-rule li").all_text_contents())


def terms(page, name):
    words = page.locator(f"#{name} > *").all_text_contents()
    return dict(zip(words[::2], words[1::2], strict=True))


def boxes(page, selector):
    script = "all => all.map((each) => each.getBoundingClientRect().toJSON())"
    return page.locator(selector).evaluate_all(script)


def is_within(inner, outer):
    starts = all(inner[side] >= outer[side] - 1 for side in ("left", "top"))
    return starts and all(inner[side] <= outer[side] + 1 for side in ("right", "bottom"))


def cut_text(page, selector):
    """The text of those of these elements that have no room for all of it."""
    is_cut = "(each) => each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 1"
    assert page.locator(selector).count()
    return page.locator(selector).evaluate_all(f"all => all.filter({is_cut}).map((each) => each.textContent)")

from playwright.sync_api import expect

from tests.support import axe
from tests.support.browser import act, go


def test_a_card_opens_in_a_drawer_with_its_own_address_and_both_stay_live(cockpit, page):
    parent = cockpit.card("Comes first")
    card = cockpit.card("Comes second", "--parent", parent)
    go(page, f"{cockpit.url}/")
    drawer, link = page.locator("#drawer"), page.locator(f"#page [data-card={card}] a[data-drawer]").first
    link.click()
    expect(drawer.locator("h1")).to_have_text("Comes second")
    assert page.url == f"{cockpit.url}/c/{card}/"
    expect(page.locator("#drawer-card")).to_be_focused()
    cockpit.flow("edit", card, "--title", "Renamed")
    expect(drawer.locator("h1")).to_have_text("Renamed")
    expect(link).to_have_text("Renamed")
    act(page, "claim", drawer)
    expect(drawer.locator("#history")).to_contain_text("assigned it to founder")
    assert axe.faults(page) == []

    drawer.get_by_role("link", name="Comes first").click()
    expect(drawer.locator("h1")).to_have_text("Comes first")
    page.go_back()
    expect(drawer.locator("h1")).to_have_text("Renamed")
    page.go_forward()
    expect(drawer.locator("h1")).to_have_text("Comes first")
    page.keyboard.press("Escape")
    expect(drawer).to_be_hidden()
    assert page.url == f"{cockpit.url}/"
    expect(page.locator(f"#page [data-card={card}]:focus-within")).to_be_visible()

    link.click()
    expect(drawer.locator("h1")).to_have_text("Renamed")
    page.reload()
    expect(page.locator("#page h1")).to_have_text("Renamed")
    page.evaluate("history.back()")
    expect(page.locator("#page h1")).to_have_text("Workbench")

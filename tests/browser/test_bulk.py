from playwright.sync_api import expect

from tests.support import axe
from tests.support.browser import go


def test_a_bulk_action_previews_each_line_and_reports_each_card(cockpit, page):
    cards = [cockpit.card(title) for title in ("One", "Two", "Three", "Four")]
    go(page, f"{cockpit.url}/b/main/")
    page.locator(f"[data-card={cards[0]}] .pick").click()
    page.locator(f"[data-card={cards[2]}]").click(modifiers=["Shift"])
    cockpit.flow("edit", cards[3], "--title", "Renamed")
    expect(page.locator(f"[data-card={cards[3]}]")).to_contain_text("Renamed")
    expect(page.locator("[data-selected]")).to_have_count(3)
    expect(page.locator("#selection [data-verb=start]")).to_be_visible()
    assert axe.faults(page) == []

    page.locator("#selection [data-verb=start]").click()
    expect(page.locator("#hermes-preview")).to_have_text(
        "\n".join(f"hermes flow start {card} --by founder" for card in cards[:3])
    )
    assert axe.faults(page) == []
    cockpit.flow("claim", cards[1])
    page.locator("#sheet [type=submit]").click()
    expect(page.locator("#results h2")).to_contain_text("2 done, 1 refused")
    expect(page.locator(f"[data-outcome={cards[1]}]")).to_contain_text("its owner went from nobody to founder")
    page.keyboard.press("Enter")
    expect(page.locator("[data-status=with_human] [data-card]")).to_have_count(2)
    expect(page.locator("[data-selected]")).to_have_attribute("data-card", cards[1])
    page.keyboard.press("Escape")
    expect(page.locator("#selection")).to_be_hidden()

    page.locator(f"[data-card={cards[0]}]").focus()
    page.keyboard.type("Xb")
    expect(page.locator("#sheet textarea")).to_be_focused()
    page.keyboard.type("Later")
    expect(page.locator("#hermes-preview")).to_contain_text(f"block {cards[2]} --reason Later")
    page.keyboard.press("Control+Enter")
    expect(page.locator("[data-status=blocked] [data-card]")).to_have_count(2)

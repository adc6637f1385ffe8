from playwright.sync_api import expect

from tests.support.browser import go, open_form


def test_the_preview_follows_the_form_and_a_double_click_makes_one_card(cockpit, page):
    go(page, cockpit.url)
    form = open_form(page, "create", title="It's $(new)")
    expect(page.locator("#hermes-preview")).to_have_text(
        """hermes flow create 'It'"'"'s $(new)' --by founder --board main"""
    )
    form.locator("[type=submit]").dblclick()
    expect(page.locator(".toast")).to_contain_text("Created t_")
    assert [card["title"] for card in cockpit.flow("list")] == ["It's $(new)"]


def test_a_double_click_does_not_get_past_a_stale_form(cockpit, page):
    card = cockpit.card("Contested")
    go(page, f"{cockpit.url}/c/{card}/")
    submit = open_form(page, "discard").locator("[type=submit]")
    cockpit.flow("start", card)
    submit.click()
    expect(page.locator(".refusal")).to_contain_text("its status went from triage to with_human")
    submit.dispatch_event("click", {"detail": 2})
    assert page.locator("form.htmx-request").count() == 0
    assert cockpit.show(card)["task"]["status"] == "with_human"

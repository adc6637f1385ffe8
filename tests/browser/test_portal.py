import base64

from playwright.sync_api import expect

from tests.support import axe
from tests.support.api import Api
from tests.support.browser import go

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><circle cx="4.5" cy="4.5" r="4" fill="teal"/></svg>'


def test_a_founder_shares_a_live_portal_and_takes_it_away_again(cockpit, visit):
    api, founder = Api(cockpit), visit(cockpit)
    card = api("create", title="A new logo for the shop, " + "very" * 30, tenant="acme")["id"]
    file = api("attach", task_id=card, filename="draft.svg", content_base64=base64.b64encode(LOGO).decode())
    api("share-file", task_id=card, attachment_id=file["attachment_id"])

    founder.goto(f"{cockpit.url}/people/")
    founder.locator("#brand [name=name]").fill("Studio")
    founder.locator("#brand [name=logo]").set_input_files(
        {"name": "a.svg", "mimeType": "image/svg+xml", "buffer": LOGO}
    )
    founder.locator("#brand button").click()
    expect(founder.locator(".entries", has_text="Studio")).to_be_visible()
    founder.locator("#share-link [name=tenant]").select_option("acme")
    founder.locator("#share-link button").click()
    link = founder.locator("#secret").inner_text()
    assert axe.faults(founder) == []

    guest = visit(cockpit, allowed=["status of 403"], viewport={"width": 390, "height": 800})
    guest.context.clear_cookies()
    referers = []
    guest.on("request", lambda request: referers.append(request.headers.get("referer", "")))
    go(guest, link)
    api("share-update", task_id=card, text="The first draft is ready.")
    expect(guest.locator("#updates")).to_contain_text("The first draft is ready.")
    assert guest.evaluate("document.documentElement.scrollWidth <= innerWidth && document.images[0].naturalWidth > 0")
    assert axe.faults(guest) == []
    assert any(referers) and not any("/s/" in each for each in referers)
    guest.emulate_media(media="print")
    expect(guest.locator(".lanes")).to_be_hidden()

    founder.get_by_role("button", name="Revoke: acme").click()
    expect(guest.locator("h1")).to_have_text("This link no longer works")


def test_an_invite_works_without_javascript(cockpit, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(cockpit.run("user", "invite", "buyer", "--tenant", "acme").stdout.strip())
        for field in page.locator("[type=password]").all():
            field.fill("correct horse battery")
        page.get_by_role("button").click()
        expect(page.locator("h1")).to_have_text("acme")

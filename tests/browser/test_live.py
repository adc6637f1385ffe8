from playwright.sync_api import expect

from tests.support.browser import act, go, open_form

UNREACHABLE = ("ERR_CONNECTION", "WebSocket connection", "ERR_EMPTY_RESPONSE", "htmx:sendError", "htmx:afterRequest")


def test_an_update_keeps_typed_text_the_focus_and_the_scroll(cockpit, page):
    card = cockpit.card("Before", "--body", "A line.\n\n" * 80)
    go(page, f"{cockpit.url}/c/{card}/")
    field = open_form(page, "comment", body="Half a thou").locator("textarea")
    page.evaluate("scrollTo(0, 400)")
    cockpit.flow("edit", card, "--title", "After")
    expect(page.locator("h1")).to_have_text("After")
    assert page.evaluate("scrollY") == 400
    cockpit.flow("wormhole", card, "--question", "Which way?")
    expect(page.locator("#standing")).to_contain_text("Which way?")
    page.keyboard.type("ght")
    expect(field).to_have_value("Half a thought")

    page.keyboard.press("Control+Enter")
    expect(page.locator(".refusal")).to_contain_text("its open questions changed")
    expect(field).to_have_value("Half a thought")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#comments")).to_contain_text("Half a thought")


def test_a_board_moves_cards_and_shows_steps_with_all_statuses_on_screen(cockpit, page):
    release = cockpit.root / "release"
    cockpit.agent("builder", f"echo Reading the brief; until [ -e {release} ]; do sleep 0.05; done")
    go(page, f"{cockpit.url}/b/main/")
    card = cockpit.card("Work", "--assignee", "builder")
    expect(page.locator(f"[data-status=running] [data-card={card}]")).to_contain_text("Reading the brief")
    release.touch()
    expect(page.locator(f"[data-status=done] [data-card={card}]")).to_be_visible()

    # With a card's width in every column, which is the widest that a board gets.
    page.evaluate("document.querySelectorAll('.is-empty').forEach((column) => column.classList.remove('is-empty'))")
    edges = page.locator("[data-status]").evaluate_all("all => all.map((each) => each.getBoundingClientRect().right)")
    assert len(edges) == 9 and max(edges) <= 1440

    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", "/b/main/", f"/c/{card}/", "/usage/", "/b/main/settings/"):
        page.goto(cockpit.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path


def test_a_lost_connection_shows_and_catches_up_and_a_signed_out_tab_says_so(cockpit, visit):
    page = visit(cockpit, allowed=UNREACHABLE)
    go(page, cockpit.url)
    form = open_form(page, "create", title="Typed meanwhile")
    cockpit.stop()
    expect(page.locator("#connection")).to_contain_text("Connection lost")
    form.locator("[type=submit]").click()
    expect(form.locator(".refusal")).to_contain_text("cannot be reached")
    missed = cockpit.card("Made while it was down")
    cockpit.serve()
    expect(page.locator(f"[data-card={missed}]")).to_be_visible()
    expect(page.locator("#connection")).to_be_hidden()
    form.locator("[type=submit]").click()
    expect(page.locator("[data-bucket=pool]")).to_contain_text("Typed meanwhile")

    page.context.clear_cookies()
    cockpit.card("Not for strangers")
    expect(page.locator("#connection")).to_contain_text("You are signed out")
    expect(page.locator("main")).not_to_contain_text("Not for strangers")


def test_only_a_change_that_a_tenant_can_see_sends_them_a_frame(cockpit, visit):
    cockpit.run("user", "create", "customer", "--tenant", "acme")
    card = cockpit.card("Ours", "--tenant", "acme")
    founder, tenant, frames = visit(cockpit), visit(cockpit, "customer"), []
    go(founder, cockpit.url)
    tenant.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    go(tenant, f"{cockpit.url}/t/")
    cockpit.flow("comment", card, "Internal.")
    for title in ("Theirs", "Theirs too"):
        cockpit.card(title, "--tenant", "other")
        expect(founder.locator("main")).to_contain_text(title)
    cockpit.flow("edit", card, "--title", "Renamed")
    expect(tenant.locator("main")).to_contain_text("Renamed")
    assert frames == ["changed"]


def test_an_empty_cockpit_makes_a_board_and_changes_its_settings(installation, visit):
    page = visit(installation.serve())
    act(page, "create-board", slug="shop", name="The shop")
    expect(page.locator("h1")).to_have_text("The shop")
    act(page, "pause", page.locator("main"))
    expect(page.locator("main")).to_contain_text("This board is paused")
    page.get_by_role("link", name="Settings").click()
    page.locator("[name=private]").select_option("on")
    expect(page.locator("#hermes-preview")).to_have_text("hermes flow set-board shop --by founder --private on")
    page.get_by_role("button", name="Save settings").click()
    expect(page.locator(".page-head")).to_contain_text("Private")

from playwright.sync_api import expect

from tests.support.browser import act, go, open_form
from tests.support.cockpit import eventually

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

    page.context.new_page().goto(cockpit.run("user", "link").stdout.strip())
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("main")).to_contain_text("Not for strangers")
    expect(page.locator("body")).to_have_attribute("data-connection", "live")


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
    page.click("#board-menu summary")
    page.get_by_role("link", name="Settings").click()
    page.locator("[name=private]").select_option("on")
    expect(page.locator("#hermes-preview")).to_have_text("hermes flow set-board shop --by founder --private on")
    page.get_by_role("button", name="Save settings").click()
    expect(page.locator("main .badge", has_text="Private")).to_be_visible()


def test_a_hidden_tab_rests_and_a_busy_board_is_fetched_less_and_less_often(cockpit, page):
    card = cockpit.card("Before")
    page.clock.install()
    go(page, f"{cockpit.url}/c/{card}/")
    page.evaluate(
        """() => {
            const fetchOnce = window.fetch;
            Object.assign(window, {fetches: 0, told: 0});
            window.fetch = (url, options) => ((fetches += url === location.href), fetchOnce(url, options));
            document.addEventListener("live:changed", () => told++);
            Object.defineProperty(document, "hidden", {value: true, configurable: true});
        }"""
    )

    def change(title):
        frames = page.evaluate("told")
        cockpit.flow("edit", card, "--title", title)
        eventually(lambda: page.evaluate("told") > frames)

    change("Unseen")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    assert page.evaluate("fetches") == 0
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("h1")).to_have_text("Unseen")

    # The page's clock stands still, so each rest lasts until the test ends it.
    for number, rest in enumerate((150, 300, 600, 1200, 2000, 2000)):
        change(f"Change {number}")
        fetches = page.evaluate("fetches")
        page.clock.run_for(rest - 10)
        assert page.evaluate("fetches") == fetches
        page.clock.run_for(10)
        expect(page.locator("h1")).to_have_text(f"Change {number}")


def test_a_tab_follows_its_own_board_whatever_other_tabs_and_the_command_line_choose(cockpit, page):
    cockpit.flow("create-board", "other")
    go(page, f"{cockpit.url}/b/main/")
    go(page.context.new_page(), f"{cockpit.url}/b/other/")
    cockpit.run("kanban", "boards", "switch", "other")
    page.bring_to_front()
    cockpit.card("Theirs", "--board", "other")
    act(page, "create", title="Ours")
    expect(page.locator("[data-status=triage] [data-card]")).to_contain_text(["Ours"])
    expect(page.locator("main")).not_to_contain_text("Theirs")


def test_the_account_menu_follows_changes_and_still_names_and_signs_out_its_founder(cockpit, visit):
    page = visit(cockpit, allowed=UNREACHABLE)
    go(page, f"{cockpit.url}/b/main/")
    cockpit.flow("pause")
    expect(page.locator("#account-menu [data-verb=pause]")).to_have_count(0)
    page.get_by_label("Account of founder").click()
    expect(page.locator("#account-menu")).to_contain_text("Signed in as founder")

    cockpit.run("user", "create", "partner", "--founder")
    page.context.clear_cookies()
    page.context.new_page().goto(cockpit.run("user", "link", "partner").stdout.strip())
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#account-menu")).to_contain_text("Signed in as partner")
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(f"{cockpit.url}/login/")

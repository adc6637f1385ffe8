from playwright.sync_api import expect

from tests.insights.services import SECRET
from tests.support import axe
from tests.support.browser import act, go, open_form
from tests.support.cockpit import eventually
from tests.support.git import make_repository

# The tab is in the background, and its notifications are noted as the browser makes them.
IN_THE_BACKGROUND = """
document.hasFocus = () => false;
window.told = [];
window.Notification = class extends Notification {
  constructor(title, options) { super(title, options); told.push([this.title, this.body]); }
};
"""


def test_search_follows_the_typing_and_back_returns_to_it(cockpit, page):
    card = cockpit.card("Renew the certificate", "--body", "It <script>expires</script> in März.")
    cockpit.card("Renew the lease")
    go(page, f"{cockpit.url}/search/")
    page.keyboard.type("ren")
    expect(page.locator(".hits li")).to_have_count(2)
    page.keyboard.type('ew "marz')
    expect(page.locator("#hit-count")).to_have_text("1 card")
    expect(page.locator(".hits mark")).to_have_text(["Renew", "März"])
    expect(page.locator(".hits .gist")).to_contain_text("<script>expires</script>")
    assert axe.faults(page) == []
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/c/{card}/")
    page.go_back()
    expect(page.locator("#search-form [name=q]")).to_have_value('renew "marz')
    expect(page.locator(".hits li")).to_have_count(1)


def test_a_founder_adds_a_destination_tests_it_and_is_told_there_and_in_the_browser(cockpit, visit, webhook):
    page = visit(cockpit, permissions=["notifications"], allowed=["status of 400"])
    page.add_init_script(IN_THE_BACKGROUND)
    go(page, f"{cockpit.url}/notifications/")
    expect(page.locator("#browser-permission b")).to_have_text("Notifications are on")
    page.locator('[data-verb="add-destination"]').click()
    page.locator("#f-url").fill(webhook.url)
    page.locator("#sheet [type=submit]").click()
    expect(page.locator(".refusal")).to_contain_text("NAME is required")
    page.locator("#f-name").fill("hook")
    expect(page.locator("#hermes-preview")).to_have_text(
        'hermes flow add-destination hook --by founder --url "$APPRISE_URL"'
    )
    assert axe.faults(page) == []
    page.locator("#sheet [type=submit]").click()

    row = page.locator("#destination-hook")
    webhook.status = 403
    act(page, "test-destination", row)
    expect(row.locator(".danger")).to_contain_text("403")
    webhook.status = 200
    act(page, "test-destination", row)
    expect(row).to_contain_text("Last delivered")
    expect(row.locator(".danger")).to_have_count(0)

    form = open_form(page, "set-notifications", finalize="off")
    expect(page.locator("#hermes-preview")).to_have_text("hermes flow set-notifications --by founder --finalize off")
    form.locator("[type=submit]").click()
    expect(page.locator("#kind-finalize .badge")).to_have_text("Off")
    assert axe.faults(page) == []

    cockpit.agent("asker", 'cockpit flow wormhole "$HERMES_KANBAN_TASK" --question "Red or blue?"')
    card = cockpit.card("Pick a colour", "--assignee", "asker")
    expect(page).to_have_title("(1) Notifications · Hermes Cockpit")
    assert page.evaluate("told") == [["Question: Pick a colour", "Red or blue?"]]
    eventually(lambda: len(webhook.received) == 2)
    assert f"{cockpit.url}/c/{card}/" in webhook.received[1]["message"]
    cockpit.flow("discard", card)
    expect(page).to_have_title("Notifications · Hermes Cockpit")
    assert SECRET not in page.content() + cockpit.log + repr(cockpit.query("SELECT payload FROM kanban_event"))


def test_agents_show_their_work_and_cooldown_and_insights_plot_it(cockpit, page):
    spent, release = cockpit.root / "spent", cockpit.root / "release"
    cockpit.agent(
        "builder",
        f"""
        [ -e {spent} ] || {{ touch {spent}; exit 75; }}
        cockpit flow heartbeat "$HERMES_KANBAN_TASK" --note "Reading the ledger"
        until [ -e {release} ]; do sleep 0.1; done
        """,
    )
    go(page, f"{cockpit.url}/agents/")
    card = cockpit.card("Reconcile", "--assignee", "builder")
    builder = page.locator("#agent-builder")
    expect(builder.locator("header .badge")).to_have_text("Out of quota")
    expect(builder.locator(".agent-queue")).to_contain_text("Reconcile")
    assert axe.faults(page) == []
    act(page, "clear-cooldown", builder)
    expect(builder.locator(".agent-run")).to_contain_text("Reading the ledger")
    release.touch()
    expect(builder.locator("header .badge")).to_have_text("Idle")
    expect(builder.locator("dd").last).to_have_text("unknown 2 runs")

    go(page, f"{cockpit.url}/insights/")
    page.get_by_role("link", name="24 hours").click()
    page.wait_for_url("**/insights/?period=24h")
    page.locator("#insight-filters select").select_option("main")
    page.wait_for_url("**/insights/?board=main&period=24h")
    expect(page.locator("#figure-first-pass")).to_have_text("100%")
    expect(page.locator("#throughput rect")).to_have_count(1)
    expect(page.locator("#cost-by-engine li b")).to_have_text("unknown")
    assert axe.faults(page) == []
    page.locator("#timeline rect.completed").click()
    page.wait_for_url(f"**/c/{card}/")


def test_a_board_is_made_set_up_archived_restored_and_deleted_with_its_stakes_shown_first(cockpit, page):
    repository = make_repository(cockpit.root / "shop", {"price.txt": "10\n"})
    cockpit.agent("builder", 'echo 12 > price.txt; cockpit flow comment "$HERMES_KANBAN_TASK" Changed; sleep 600')
    go(page, f"{cockpit.url}/boards/")
    act(page, "create-board", page.locator("#page"), slug="shop")
    page.wait_for_url("**/b/shop/")
    go(page, f"{cockpit.url}/boards/")
    row = page.locator("#board-shop")
    row.get_by_role("link", name="Settings").click()
    page.locator("[name=repository]").fill(str(repository))
    page.locator("[name=workspace]").fill("worktree")
    page.locator("form.verb [type=submit]").click()
    page.wait_for_url("**/b/shop/")
    card = cockpit.card("Raise the price", "--board", "shop", "--assignee", "builder")
    eventually(lambda: cockpit.show(card)["comments"])

    go(page, f"{cockpit.url}/boards/")
    form = open_form(page, "archive-board", row)
    expect(form).to_contain_text("1 live run will be stopped and queued again")
    expect(form).to_contain_text("1 card has unmerged work, which is kept")
    form.locator("[type=submit]").click()
    expect(page.locator("#boards-archived #board-shop")).to_be_visible()
    cockpit.wait_for(card, "ready")
    assert cockpit.run_processes() == []

    form = open_form(page, "restore-board", row)
    expect(form).to_contain_text("1 ready card will start running")
    form.locator("[type=submit]").click()
    cockpit.wait_for(card, "running")

    form = open_form(page, "delete-board", row)
    assert axe.faults(page) == []
    form.locator("[type=submit]").click()
    expect(form.locator(".refusal")).to_contain_text("--unmerged keep")
    form.locator("[name=unmerged]").select_option("keep")
    expect(page.locator("#hermes-preview")).to_have_text("hermes flow delete-board shop --by founder --unmerged keep")
    form.locator("[type=submit]").click()
    branch = page.locator("#boards-deleted code").inner_text()
    expect(row).to_have_count(0)
    assert repository.git("show", f"{branch}:price.txt") == "12"
    assert cockpit.run_processes() == []
    assert axe.faults(page) == []

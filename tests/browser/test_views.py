import gzip
import re

from playwright.sync_api import expect

from tests.benchmarks.seeding import seed
from tests.support import axe
from tests.support.browser import act, go

LIVE = ["triage", "todo", "ready", "running", "with_human", "blocked", "scheduled", "review", "done"]


def fill(cockpit, count, statuses):
    cockpit.agent("builder", "true")
    cockpit.flow("pause", "--board", "main")
    seed(cockpit, "main", count, statuses, "builder")


def test_layouts_filters_and_saved_views_have_addresses_and_back_works(cockpit, page):
    parent = cockpit.card("Parent", "--tenant", "acme")
    child = cockpit.card("Child", "--parent", parent)
    go(page, f"{cockpit.url}/b/main/")
    page.locator("[data-layout=list]").click()
    page.locator("#filter-menu summary").click()
    page.locator('[data-filter="tenant=acme"]').click()
    expect(page).to_have_url(f"{cockpit.url}/b/main/?view=list&tenant=acme")
    expect(page.locator(".group [data-card]")).to_have_count(1)

    go(page, page.url)
    page.locator("#views-menu summary").click()
    act(page, "save-view", view="For Acme")
    expect(page.locator("#views-menu summary")).to_have_text("For Acme")
    page.locator(f"[data-card={parent}] .tile-title").click()
    expect(page).to_have_url(f"{cockpit.url}/c/{parent}/")
    page.go_back()
    expect(page.locator("#drawer")).to_be_hidden()
    page.go_back()
    expect(page.locator(".group [data-card]")).to_have_count(2)

    page.locator("[data-layout=graph]").click()
    expect(page.locator("#graph [data-card]")).to_have_count(2)
    first, second = (page.locator(f"[data-card={card}]").bounding_box() for card in (parent, child))
    assert first["x"] + first["width"] < second["x"]
    go(page, page.url)
    grandchild = cockpit.card("Grandchild", "--parent", child)
    expect(page.locator(f"#graph [data-card={grandchild}]")).to_be_visible()
    page.locator("#views-menu summary").click()
    page.get_by_role("link", name="For Acme").click()
    expect(page.locator("#chips")).to_have_text("Tenant: acme")


def test_a_long_column_loads_as_it_scrolls_and_a_live_update_keeps_its_place(cockpit, page):
    fill(cockpit, 90, ["triage"])
    go(page, f"{cockpit.url}/b/main/")
    column = page.locator("#tiles-triage")
    cards = column.locator("[data-card]")
    for count in (55, 90):
        column.evaluate("column => column.scrollTo(0, column.scrollHeight)")
        expect(cards).to_have_count(count)
    column.evaluate("column => column.scrollTo(0, 3000)")
    cockpit.flow("edit", cards.last.get_attribute("data-card"), "--title", "Renamed")
    expect(cards.last).to_contain_text("Renamed")
    expect(cards).to_have_count(90)
    assert column.evaluate("column => column.scrollTop") == 3000


def test_a_full_board_fits_the_screen_is_light_and_is_accessible(cockpit, visit):
    fill(cockpit, 18, LIVE)
    child = cockpit.card("長い題名" * 70, "--parent", cockpit.card("x" * 300, "--tenant", "acme"))
    cockpit.flow("wormhole", child, "--question", "Which?")
    page = visit(cockpit)
    go(page, f"{cockpit.url}/b/main/")
    boxes = [column.bounding_box() for column in page.locator("[data-status]").all()]
    assert len(boxes) == 9 and all(box["x"] + box["width"] <= 1440 for box in boxes)
    loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assets = [page.request.get(url).body() for url in set(loaded) if re.search(r"\.(js|css)$", url)]
    assert len(assets) > 10 and sum(len(gzip.compress(body)) for body in assets) < 200_000

    for layout in ("board", "list", "profiles", "graph"):
        page.set_viewport_size({"width": 1440, "height": 900})
        go(page, f"{cockpit.url}/b/main/?view={layout}")
        assert axe.faults(page) == []
        page.set_viewport_size({"width": 390, "height": 844})
        assert page.evaluate("document.documentElement.scrollWidth") == 390, layout
        assert page.locator("[data-card]").first.bounding_box()["y"] < 360, layout

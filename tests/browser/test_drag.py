from playwright.sync_api import expect

from tests.support.browser import go
from tests.support.cockpit import eventually


def lift(page, card):
    """Returns the targets that light up, with their verbs' labels."""
    tile = page.locator(f"[data-card={card}]")
    tile.hover()
    page.mouse.down()
    box = tile.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + box["height"] + 30, steps=4)
    expect(page.locator("body")).to_have_attribute("data-dragging", "")
    named = "all => all.map(({ dataset }) => [dataset.target ?? dataset.owner, dataset.drop])"
    return dict(page.locator("[data-drop]").evaluate_all(named))


def drop(page, selector):
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    expect(page.locator("[data-drop]")).to_have_count(0)


def confirm(page, line):
    expect(page.locator("#hermes-preview")).to_have_text(line)
    page.locator("#sheet [type=submit]").click()
    expect(page.locator("#sheet")).to_be_hidden()


def test_only_legal_targets_light_up_and_a_drop_only_opens_the_preview(cockpit, page):
    cockpit.agent("builder", "true")
    card = cockpit.card("Work")
    go(page, f"{cockpit.url}/b/main/")
    assert lift(page, card) == {"with_human": "Start myself", "scheduled": "Schedule", "archived": "Discard"}
    drop(page, "[data-status=done]")
    lift(page, card)
    drop(page, "#archive-drop")
    expect(page.locator("#hermes-preview")).to_have_text(f"hermes flow discard {card} --by founder")
    page.keyboard.press("Escape")
    assert cockpit.show(card)["task"]["status"] == "triage"

    go(page, f"{cockpit.url}/b/main/?view=profiles")
    assert lift(page, card) == {"builder": "Assign", "founder": "Assign"}
    drop(page, "[data-owner=builder]")
    confirm(page, f"hermes flow assign {card} --to builder --by founder")
    expect(page.locator(f"[data-owner=builder] [data-card={card}]")).to_be_visible()


def test_a_running_card_dragged_to_ready_never_has_two_workers(cockpit, page):
    pids, overlaps = cockpit.root / "pids", cockpit.root / "overlaps"
    pids.touch()
    script = f"""
        trap 'sleep 1; exit 1' TERM
        for pid in $(cat {pids}); do kill -0 $pid 2>/dev/null && echo $pid >> {overlaps}; done
        echo $$ >> {pids}
        while true; do sleep 0.1; done
    """
    cockpit.agent("builder", script)
    card = cockpit.card("Work", "--assignee", "builder")
    eventually(pids.read_text)
    go(page, f"{cockpit.url}/b/main/")
    assert set(lift(page, card)) == {"triage", "ready", "blocked", "scheduled", "archived"}
    drop(page, "[data-status=ready]")
    confirm(page, f"hermes flow reclaim {card} --by founder")
    eventually(lambda: len(pids.read_text().split()) == 2)
    assert not overlaps.exists()

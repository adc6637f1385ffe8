"""Every address in the URL table is opened, so a new page is checked without being named here."""

import re

import pytest
from django.urls import URLResolver, get_resolver
from playwright.sync_api import expect

from kanban.queries.views import LANES, LAYOUTS
from tests.support import axe
from tests.support.browser import go, open_form
from tests.support.cockpit import eventually

# Django's own admin, JSON, and what is opened by a secret or a file's key. Those that are pages are visited by name.
ELSEWHERE = ("/teams/<", "/team-uploads/", "/admin/", "/api/", "/login/<", "/invite/", "/s/", "/t/files/", "/t/logo/")


def routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + re.sub(r"\(\?P(<\w+>).*?\)", r"\1", str(each.pattern)).strip("^$")
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


def addresses(samples):
    """Fails on a kind of parameter that has no sample."""
    wanted = (route for route in routes() if not route.startswith(ELSEWHERE))
    return [re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(samples[found[1]]), route) for route in wanted]


def fill(cockpit):
    """The demo, run until it needs a founder, and a plan, a file and a long title. Returns a sample of each."""
    cockpit.flow("demo", "--pause", "0")
    busy = "SELECT 1 FROM kanban_card WHERE status IN ('ready', 'running')"
    eventually(lambda: cockpit.query("SELECT 1 FROM kanban_wormhole") and not cockpit.query(busy), timeout=300)
    card, old, new = cockpit.query('SELECT id, base_commit, "commit" FROM kanban_card WHERE has_changes')[0]
    cockpit.card("請求書の合計 " * 30, "--board", "demo", "--body", "[A link](https://example.com)", "--parent", card)
    cockpit.flow("comment", card, "With `code`.")
    file = cockpit.flow("attach", card, "--name", "notes.txt", "--base64", "bm90ZXM=")
    roles = ("worker=demo-researcher:Prices", "verifier=demo-reviewer", "synthesizer=demo-writer")
    plan = cockpit.flow("propose-template", "swarm", "Choose", "--board", "demo", *(f"--role={each}" for each in roles))
    chat = cockpit.flow("chat", f"Is {card} ready?", "--board", "demo", "--agent", "demo-writer")
    return {
        "chat_id": chat["conversation_id"],
        "message_id": chat["message_id"],
        "slug": "demo",
        "card_id": card,
        "run_id": cockpit.show(card)["runs"][0]["id"],
        "plan_id": plan["plan_id"],
        "old": old,
        "new": new,
        "number": 0,
        "start": 0,
        "attachment_id": file["attachment_id"],
        "verb": "create",
        "name": "swarm",
        "topic": "disk",
        "action": "archive",
    }


@pytest.mark.long
@pytest.mark.timeout(900)
def test_no_page_has_a_serious_fault_in_either_theme(cockpit, visit):
    samples, founder, found, checked = fill(cockpit), visit(cockpit), [], set()

    def check(page, path):
        page.goto(cockpit.url + path if path.startswith("/") else path, wait_until="networkidle")
        found.extend(axe.faults(page))
        checked.add(path)

    paths = [*addresses(samples), "/search/?q=price", "/t/?tenant=demo-acme", "/admin/"]
    paths += [f"/b/demo/?view={layout}" for layout in LAYOUTS[1:]] + [f"/b/demo/?lane={lane}" for lane in LANES[1:]]
    paths += [f"/c/{card}/" for (card,) in cockpit.query("SELECT min(id) FROM kanban_card GROUP BY status, lane")]
    for path in dict.fromkeys(paths):
        response = founder.request.get(cockpit.url + path, max_redirects=0)
        assert response.status < 500 and response.status != 404, path
        if response.ok and response.body().lstrip().lower().startswith(b"<!doctype"):
            check(founder, path)
    assert {"/", "/b/demo/", f"/c/{samples['card_id']}/diff/", "/agents/", "/doctor/", "/do/create/"} <= checked

    founder.set_viewport_size({"width": 390, "height": 800})
    for path in ("/b/demo/", f"/c/{samples['card_id']}/", "/"):
        check(founder, path)
    go(founder, cockpit.url)
    open_form(founder, "collapse")
    found.extend(axe.faults(founder))

    visitor = visit(cockpit, "demo-acme", allowed=["status of 404"])
    expect(visitor).to_have_url(f"{cockpit.url}/t/")
    for path in ("/t/", "/password/", "/t/nothing/"):
        check(visitor, path)
    visitor.context.clear_cookies()
    for link in (("invite", "newcomer", "--tenant", "demo-acme"), ("share-link", "demo-acme")):
        check(visitor, cockpit.json("user", *link)["url"])
    check(visitor, "/login/")
    assert not found, "\n".join(found)

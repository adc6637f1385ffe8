"""One ticket in Chromium, from the intake chat to finalizing, with the real Hermes in every role."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.organization.studio import COPYWRITER, DEVELOPER, ENGINEERING, MARKETING, ORCHESTRATOR, TESTER, part
from tests.organization.support import load, write_organization
from tests.support import axe
from tests.support.browser import act, go
from tests.support.cockpit import eventually
from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call, connect_hermes
from tests.support.programs import program

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

# The page shows its greeting and its price only in a browser that runs both developers' scripts.
PAGE = """<!doctype html><title>Shop</title><link rel="icon" href="data:,">
<h1></h1><p></p><script src="h1.js"></script><script src="p.js"></script>
"""
SKILL = {"skills/test-driven-development.md": "Write the test first.\n"}
SCRIPTS = {"h1": "'Hello, ' + 'shop'", "p": "6 * 7 + ' euros'"}


class Team:
    """What the model does in each role."""

    def __init__(self):
        self.developers = threading.Barrier(2)
        self.refusals, self.seen = [], ""

    def __call__(self, request):
        role = re.search(r"You are ([\w-]+), working on card", request.text)
        if role is None:
            ticket = {"title": "Greet and quote", "body": "On the first page.", "wanted": "A greeting and a price."}
            return [call("kanban_propose_ticket", **ticket), "Here is a draft."]
        steps = {
            ORCHESTRATOR: self.orchestrator,
            ENGINEERING: self.engineering,
            MARKETING: self.marketing,
            DEVELOPER: self.developer,
            TESTER: self.tester,
            COPYWRITER: self.copywriter,
        }
        return steps[role[1]](request)

    def orchestrator(self, request):
        if "was accepted" in request.text:
            return [call("kanban_complete", summary="The shop greets, quotes and has its news.")]
        document = {"summary": "Build it, and announce it.", "cards": [part("page"), part("news", MARKETING)]}
        return [call("kanban_propose_plan", document=document, approval="needed", why="Customers will see a price.")]

    def engineering(self, request):
        def test(request):
            built = [request.result(index)["id"] for index in (0, 1)]
            return call("kanban_create", title="Try the page", assignee=TESTER, parents=built)

        return [
            *(call("kanban_create", title=f"Write {name}.js", assignee=DEVELOPER) for name in SCRIPTS),
            test,
            call("kanban_complete", summary="Handed out.", metadata={"verification": ["The tester tries it."]}),
        ]

    def marketing(self, request):
        return [
            call("kanban_create", title="Write the news", assignee=COPYWRITER),
            call("kanban_complete", summary="Handed out.", metadata={"verification": ["It says what is true."]}),
        ]

    def developer(self, request):
        name = re.search(r"Write (\w+)\.js", request.text)[1]

        def write(request):
            self.developers.wait(600)
            return call(
                "write_file", path=f"{name}.js", content=f"document.querySelector('{name}').append({SCRIPTS[name]});\n"
            )

        def mend(request):
            self.refusals.append(request.result()["error"])
            return call(
                "kanban_complete", summary="Wrote it.", metadata={"changed_files": [], "verification": ["Read it."]}
            )

        return [write, call("kanban_complete", summary="Wrote it.", metadata={"changed_files": []}), mend]

    def copywriter(self, request):
        return [
            call("write_file", path="NEWS.md", content="We greet you.\n"),
            call("kanban_complete", summary="Wrote it.", metadata={"changed_files": ["NEWS.md"]}),
        ]

    def tester(self, request):
        def judge(request):
            self.seen = request.results[-1]
            verdict = "PASS" if "Hello, shop" in self.seen and "42 euros" in self.seen else "FAIL"
            return call(
                "kanban_complete", summary="Opened it.", metadata={"verdict": verdict, "evidence": self.seen[:500]}
            )

        return [
            call("kanban_open_app"),
            lambda request: call("mcp__browser__navigate", url=request.result(0)["url"]),
            judge,
        ]


def after_runs(cockpit, query):
    """Waits for a row, for as long as every run ends well."""

    def arrived():
        failed = (
            "SELECT profile, outcome, error FROM kanban_run WHERE outcome NOT IN ('', 'completed', 'dependency_wait')"
        )
        rows = cockpit.query(query)
        assert cockpit.query(failed) == []
        return rows

    eventually(arrived, 900, query)


def test_a_ticket_goes_from_the_intake_chat_through_two_domains_to_one_review(cockpit, visit):
    repo, team = make_repository(cockpit.root / "shop", {"index.html": PAGE}), Team()
    cockpit.run("flow", "set-board", "main", "--repository", repo)
    cockpit.run("flow", "set-hosting", "main", "--start", "python3 -m http.server $PORT --bind $HOST")
    with ChatModel(team) as model:
        load(cockpit, write_organization(cockpit.root / "studio", SKILL), engine="hermes", command=program("hermes"))
        connect_hermes(cockpit, model, ORCHESTRATOR, ENGINEERING, MARKETING, DEVELOPER, TESTER, COPYWRITER)
        page = visit(cockpit)

        go(page, f"{cockpit.url}/b/main/chat/")
        page.fill("#chat-text", "The shop should greet people, and name its price.")
        page.click("#chat-send")
        after_runs(cockpit, "SELECT id FROM kanban_run WHERE ended_at IS NOT NULL")
        expect(page.locator(".chat-reply").last).to_contain_text("Here is a draft.")
        assert cockpit.query("SELECT id FROM kanban_card") == []
        act(page, "confirm-ticket", page.locator("#chat-draft"))
        ticket = page.locator("#chat-ticket").get_attribute("data-ticket")

        go(page, f"{cockpit.url}/c/{ticket}/")
        after_runs(cockpit, "SELECT id FROM kanban_plan WHERE source = 'orchestrator'")
        expect(page.locator("#runtime-plan")).to_contain_text("Customers will see a price.")
        expect(page.locator("#runtime-stop")).to_contain_text("waits for a founder's approval")
        assert cockpit.query("SELECT id FROM kanban_card") == [(ticket,)]
        page.locator("#runtime-plan a").click()
        expect(page.locator("#decision")).to_contain_text("asked for approval")
        assert axe.faults(page) == []
        act(page, "accept-plan")

        go(page, f"{cockpit.url}/c/{ticket}/")
        after_runs(cockpit, "SELECT id FROM kanban_card WHERE status = 'review'")
        expect(page.locator("#card-status")).to_contain_text("Review")

    assert not team.developers.broken
    assert [("verification" in refusal, "contract" in refusal) for refusal in team.refusals] == [(True, True)] * 2
    assert cockpit.query("SELECT role, side FROM kanban_mismatch") == [(DEVELOPER, "output")] * 2
    assert "Hello, shop" in team.seen
    assert "42 euros" in team.seen
    assert cockpit.query("SELECT card_id FROM kanban_event WHERE kind = 'review_requested'") == [(ticket,)]
    expect(page.locator("#runtime-work li")).to_have_count(6)
    expect(page.locator("#runtime-work").get_by_text("Merged back")).to_have_count(3)
    expect(page.locator("#runtime-agent")).to_contain_text(ORCHESTRATOR)
    assert axe.faults(page) == []
    assert repo.files() == ["index.html"]

    with page.context.expect_page() as opened:
        page.click("#open-app")
    expect(opened.value.frame_locator("iframe").locator("h1")).to_have_text("Hello, shop")
    opened.value.close()
    act(page, "approve")
    act(page, "merge")
    expect(page.locator("#landing")).to_contain_text("Merged")
    act(page, "finalize")
    expect(page.locator("#card-status")).to_contain_text("Archived")
    assert repo.files() == ["NEWS.md", "h1.js", "index.html", "p.js"]
    assert cockpit.query("SELECT DISTINCT status FROM kanban_card") == [("archived",)]
    eventually(lambda: not repo.lanes() and cockpit.flow("runtime", ticket)["hosting"]["status"] == "stopped")

"""Archived work costs nothing to what is not about it. SQLite's own count of steps shows that, with no clock."""

import re
from collections import Counter
from datetime import timedelta
from importlib import import_module

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from cockpit.doctor.examination import examine
from cockpit.live.follower import EVERYTHING, view_of
from cockpit.tenant.sight import Sight
from kanban.conversations import briefing
from kanban.dispatch import planning
from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.lifecycle.events import update
from kanban.models import Board
from kanban.notifications import needs
from kanban.routines import firing, standup
from kanban.visits import newest_event
from kanban.workspaces import carried
from kanban.workspaces.repository import Repository
from profiles.models import Tenant
from tests.benchmarks.history import add_history
from tests.organization.studio import Studio
from tests.organization.support import load
from tests.support.git import make_repository
from tests.teams.crews import PlayedCrew

pytestmark = pytest.mark.sqlite_only

SMALL, LARGE = 1000, 2000
STEPS_TO_A_TICK = 10
# The rarest kind of row is one card in fifty, and passing a row takes at least three steps.
NOISE = 50

PAGES = """
    / /frame/ /boards/ /plans/ /agents/ /teams/ /workers/ /people/ /account/ /setup/ /do/create/ /notifications/
    /notifications/news/?after={event} /insights/ /insights/?board=main /usage/ /t/?tenant=acme
    /b/main/ /b/main/?lane=h /b/main/?lane=t /b/main/?lane=th /b/main/?view=list /b/main/?view=profiles
    /b/main/?view=graph /b/main/?view=graph&around={card} /b/main/?owner=builder /b/main/?owner=- /b/main/?tenant=acme
    /b/main/?tenant=- /b/main/?priority=1 /b/main/?stage=- /b/main/more/?column=triage /b/main/?with-archived=1
    /b/main/settings/ /b/main/report/ /b/main/automation/ /b/main/organization/ /b/main/chat/
    /c/{card}/ /c/{card}/runs/{run}/ /c/{card}/chat/ /c/{done}/ /c/{waiting}/ /c/t_00000000/
    /offers/?id={card} /do/finalize/?id={done} /do/link/?child={card} /do/discard/each/?id={card}
    /pick/ /pick/?near={card} /pick/?q=ledger /palette/ /palette/?q=ledger /search/?q=ledger
    /search/?q=ledger&board=main /admin/profiles/profile/ /admin/profiles/tenant/ /admin/auth/user/
    /admin/profiles/profile/builder/change/
"""
OF_A_BOARD = {
    "flow": "list stats report plans chats routines stages connectors",
    "kanban": "list diagnostics dispatch assignees",
    "pages": "cards events",
}
OF_A_CARD = {"flow": "show why shares attachments", "kanban": "show context runs"}
FILTERS = ({"assignee": "builder"}, {"status": "done"})
OTHER_READS = (
    *(
        (group, verb, {"board": "main"} | each)
        for group, verb in (("flow", "list"), ("pages", "cards"))
        for each in FILTERS
    ),
    *(("flow", "usage", {"period": "day"} | each) for each in ({}, {"board": "main"}, {"profile": "builder"})),
    ("flow", "list", {"board": "main", "tenant": "acme"}),
    ("flow", "report", {"board": "main", "since": "1d"}),
    ("flow", "search", {"text": "ledger"}),
    ("flow", "search", {"text": "t_00000000", "board": "main"}),
    *(
        (group, verb, {})
        for group, verb in (("flow", "workers"), ("kanban", "boards"), ("profile", "list"), ("user", "list"))
    ),
)
MAY_GROW = (
    # These show how many cards or shares the archive holds.
    (r"^/t/|lane=t|open pages|with-archived|kanban boards", r"COUNT\("),
    # These pass along the index that was counted: for the priorities in use, and for a lane's few supporting cards.
    ("with-archived", "SELECT DISTINCT"),
    ("lane=t", r'"supporting" FROM .* LIMIT'),
    # The search index's work follows the number of its segments, which rises and falls.
    ("", r'search_entry|INSERT INTO "kanban_(card|comment|run)"|UPDATE .*"summary" ='),
)


def a_days_work(board, repository):
    """Yields the name of each activity, and then does it."""
    first_event = newest_event()
    yield "cards made, claimed and settled"
    board.do("set-board", slug="main", orchestrator="writer", auto_decompose="on")
    board.do("budget", board="main", measure="dollars", amount=100, period="day")
    done = board.complete(board.running("Close the ledger", tenant="acme"))
    run = board.running("Open the ledger", tenant="acme", parents=[done.id])
    card, waiting = run.card, board.card(assignee="builder", parents=[run.card_id])
    board.do("comment", card, actor=run, body="Half way.")
    board.card("Its part", actor=run, assignee="writer")
    board.do("wormhole", board.card(assignee="builder"), question="Which bank?")
    board.card(assignee="owner")
    board.card(idempotency_key="once")
    yield "a run's reads"
    board.do("show", waiting, actor=run)
    board.do("list", actor=run)
    yield "cards finalized and discarded"
    board.do("finalize", board.complete(board.running()))
    board.do("discard", board.card())
    board.do("mark-reported", board="main")
    board.do("share-update", done, text="It is closed.")

    browser = Client()
    browser.force_login(User.objects.get(username="owner"))
    browser.post("/visit/", {"through": first_event})
    for page in PAGES.split():
        yield page
        path = page.format(card=card.id, run=run.id, done=done.id, waiting=waiting.id, event=first_event)
        assert browser.get(path, follow=True).status_code == 200, path

    reads = [(group, verb, {"board": "main"}) for group, verbs in OF_A_BOARD.items() for verb in verbs.split()]
    reads += [(group, verb, {"task_id": card.id}) for group, verbs in OF_A_CARD.items() for verb in verbs.split()]
    reads += [("flow", "usage", {"card": card.id}), ("pages", "events", {"card": card.id}), *OTHER_READS]
    for group, verb, values in reads:
        yield " ".join([group, verb, *values])
        execute(command_named(verb, group).from_values(values), board.owner)

    for kind in ("housekeeping", "notice_merges"):
        yield f"the job {kind}"
        import_module(f"kanban.jobs.{kind}").run(None)
    yield "the dispatcher's sweep"
    planning.queue_automatic_plans()
    planning.any_queued()
    yield "open pages"
    for subject in (EVERYTHING, Sight("acme")):
        view_of(subject)
    yield "notifications"
    needs.begun_between("owner", first_event, newest_event())
    yield "a standup"
    standup.summary(board.board, timezone.now() - timedelta(days=1))
    yield "a quiet routine"
    board.do("add-routine", board="main", name="daily", schedule="@daily", action="standup")
    update(routine := board.board.routines.get(), acted_at=timezone.now())
    assert firing.fire(routine).outcome == "quiet"
    yield "a chat's turn"
    board.do("say", chat=waiting.id, message="How far is the ledger?", agent="writer")
    assert card.id in briefing.context_for(planning.claim_planning(board.machine))
    yield "an organization's ticket"
    board.do("set-board", slug="main", auto_decompose="off")
    load(board)
    ticket, _ = Studio(board).lead()
    for path in (f"/c/{ticket.id}/", "/b/main/organization/"):
        assert browser.get(path).status_code == 200
    yield "a team"
    PlayedCrew(board).idea()
    assert browser.get("/teams/crew/").status_code == 200
    yield "a merge"
    carried.check_carried(done, repository, "HEAD", "HEAD~")
    carried.landing_with(done, repository, "HEAD")
    yield "the doctor"
    examine(["jobs", "graph", "recovery", "dispatcher", "apps", "git"])
    yield "the board archived"
    board.do("archive-board", slug="main")


def may_grow(activity, sql):
    return any(re.search(its_activity, activity) and re.search(its_sql, sql) for its_activity, its_sql in MAY_GROW)


def steps_beside(board, repository, archived):
    """By activity and statement. It leaves the database as it was."""
    steps, activity, statement = Counter(), "", ""

    def note_statement(run, sql, parameters, many, context):
        nonlocal statement
        statement = sql
        return run(sql, parameters, many, context)

    def tick():
        steps[activity, statement] += STEPS_TO_A_TICK

    with transaction.atomic(), connection.execute_wrapper(note_statement):
        add_history(archived, ended=timezone.now() - timedelta(days=400))
        connection.connection.set_progress_handler(tick, STEPS_TO_A_TICK)
        try:
            for activity in a_days_work(board, repository):  # noqa: B007
                update(board.machine, seen_at=timezone.now())  # Or a slow test finds its dispatcher down.
        finally:
            connection.connection.set_progress_handler(None, 0)
        transaction.set_rollback(True)
    return steps


def test_archived_work_slows_nothing_but_what_counts_it(board, monkeypatch, tmp_path):
    make_repository(tmp_path / "shop").commit({"ledger.txt": "Closed."})
    repository = Repository(tmp_path / "shop")
    monkeypatch.setattr("kanban.flow.paging.MOST_SORTED", 100)
    Board.objects.create(slug="side", name="Side")
    Tenant.objects.create(slug="acme")
    small, large = steps_beside(board, repository, SMALL), steps_beside(board, repository, LARGE)
    grown = [key for key, steps in (large - small).items() if steps > NOISE]
    assert "kanban boards" in {activity for activity, _ in grown}  # So growth would be seen.
    slowed = [f"{activity}: {sql}" for activity, sql in grown if not may_grow(activity, sql)]
    assert not slowed, "\n\n".join(slowed)

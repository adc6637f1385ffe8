from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from markdown_it import MarkdownIt

from kanban.errors import RefusalError, UsageError
from kanban.models import Board, Card, Link, Status
from kanban.models.plan import Plan
from tests.support.invariants import everything
from tests.support.markup import read


def sections(board, **values):
    return board.do("report", **values).text.split("\n## ")[1:]


def test_each_card_is_in_its_section_with_its_next_action(board, run, workspace):
    (workspace / "notes.md").touch()
    child = board.card("Announce it", assignee="writer", parents=[run.card_id])
    handoff = {"verification": "Signed in by hand", "residual_risk": ["Old browsers"]}
    board.do("solve", run.card, actor=run, summary="Set SameSite.", metadata=handoff, artifacts=["notes.md"])
    board.settle(run, verify_passed=True, verify_command="make test")
    gave_up = board.settle(board.running("Migrate", max_retries=1), failure="crashed", error="Out of memory")
    running = board.running("Index the docs").card
    blocked, asking = board.card("Pay", assignee="writer"), board.card("Name it")
    board.do("block", blocked, reason="Waiting for the bank")
    board.do("wormhole", asking, question="Which name?")
    later = board.card("Launch", assignee="writer", parents=[blocked.id])

    completed, working, stopped, risks, planned = sections(board)
    assert completed.splitlines() == [
        "Completed since last report",
        "",
        f"- {run.card_id}: Fix the login loop",
        "  - Summary: Set SameSite.",
        "  - Owner: builder",
        "  - Artifacts: notes.md",
        "  - Verification: make test (passed, run by the cockpit); Signed in by hand (claimed)",
        f"  - Downstream: {child.id} is ready",
    ]
    assert f"- builder: 1 running\n  - {running.id}: Index the docs (running)\n- writer: 1 ready" in working
    assert all(text in stopped for text in ("Out of memory", f"`cockpit flow collapse {gave_up.id}`", "Who acts"))
    assert all(text in stopped for text in ("Waiting for the bank", f"`cockpit flow unblock {blocked.id}`"))
    assert all(text in risks for text in ("Which name?", "Residual risk: Old browsers"))
    assert f"- {later.id}: Launch\n  - Owner: writer\n  - Waits for: {blocked.id} (blocked)" in planned


def test_reviews_unmerged_work_and_stranded_cards_need_decisions(board):
    run = board.running()
    board.do("block", run.card, actor=run, reason="review-required: look")
    in_review, unmerged, dropped = board.settle(run), board.complete(board.running()), board.card()
    Card.objects.filter(id=unmerged.id).update(has_changes=True, commit="a" * 40)
    stranded = board.card(assignee="writer", parents=[dropped.id])
    board.do("discard", dropped)
    completed, _, _, risks, _ = sections(board)
    assert dropped.id not in completed
    for verb, card in (("approve", in_review), ("merge", unmerged), ("why", stranded)):
        assert f"`cockpit flow {verb} {card.id}`" in risks


def test_cards_that_wait_for_discarded_work_of_their_own_are_not_counted_as_stranded(board):
    unfinished = board.card()
    for _ in range(21):
        waiting, dropped = board.card(assignee="writer", parents=[unfinished.id]), board.card()
        Card.objects.filter(id=dropped.id).update(under=waiting, status="archived", cancelled=True)
        Link.objects.create(parent=dropped, child=waiting)
    assert sections(board)[3].split()[-1] != "more"


def test_a_plan_that_waits_for_a_founder_is_planned_expansion(board):
    waiting, _ = (
        Plan.objects.create(board=board.board, title=f"Checkout, {state}", state=state)
        for state in ("waiting", "rejected")
    )
    assert sections(board)[4].splitlines()[2:] == [
        "- Plan: Checkout, waiting",
        f"  - Waits for: a founder to accept it: `cockpit flow show-plan {waiting.id}`",
    ]


def test_a_card_completed_while_a_report_is_read_is_in_the_next(board):
    first = board.complete(board.running())
    shown = board.do("report").data
    second = board.complete(board.running())
    board.do("mark-reported", through=shown["through"])
    board.do("finalize", first)
    assert (first.id in shown["markdown"], first.id in sections(board)[0]) == (True, False)
    assert second.id in sections(board)[0]
    board.do("mark-reported")
    board.do("mark-reported", through=0)
    assert "Nothing." in sections(board)[0]
    with pytest.raises(RefusalError, match="newest event"):
        board.do("mark-reported", through=10**30)


def test_since_takes_an_age_or_a_time(board):
    old, new = (board.complete(board.running()) for _ in range(2))
    Card.objects.filter(id=old.id).update(completed_at=timezone.now() - timedelta(days=5))
    board.do("mark-reported")
    for since in ("24h", f"{timezone.now() - timedelta(days=2):%Y-%m-%d}"):
        completed = sections(board, since=since)[0]
        assert (old.id in completed, new.id in completed) == (False, True)


@pytest.mark.parametrize("since", ["yesterday", "2026-13-01", "999999999999d", "9999-01-01", "0001-01-01T00:00+10:00"])
def test_a_bad_time_is_refused(board, since):
    with pytest.raises(UsageError, match="--since"):
        board.do("report", since=since)


def test_what_users_wrote_stays_text_in_markdown(board):
    words = r"# <img src=x> [a](b) ![c](d) *e* _f_ __g__ `h` ~~i~~ &amp; a_b | \* <b>"
    Board.objects.update(name=words)
    board.do("block", board.card(words, assignee="builder"), reason=f"{words}\n\n## Fake\n- item\n```")
    tokens = MarkdownIt("commonmark").enable("strikethrough").parse(board.do("report").text)
    inline = [token.children for token in tokens if token.type == "inline"]
    assert [token.type for token in tokens].count("heading_open") == 6
    assert [part.content.split()[0] for parts in inline for part in parts if part.type != "text"] == ["cockpit"]
    assert sum(words in "".join(part.content for part in parts) for parts in inline) == 3


def test_a_larger_board_costs_no_more_queries_and_says_what_is_left_out(board):
    def grow(count):
        common = {"board": board.board, "title": "A card", "assignee_id": "builder", "reason": "Why"}
        statuses = set(Status) - {Status.ARCHIVED}
        Card.objects.bulk_create(Card(status=status, **common) for status in statuses for _ in range(count))
        with CaptureQueriesContext(connection) as queries:
            text = board.do("report").text
        return len(queries), text.count("\n"), text

    small, large = grow(60), grow(240)
    assert small[:2] == large[:2]
    assert "- and 250 more" in large[2]


def test_the_page_moves_nothing_until_it_is_marked(board, founder):
    card = board.complete(board.running("<b>Bold</b>"))
    before = everything()
    page = read(founder.get("/b/main/report/"))
    assert "<b>Bold</b>" in page.find("id", "section-1").text
    assert card.id in founder.get("/b/main/report/?markdown").text
    assert "is not a time" in read(founder.get("/b/main/report/?since=soon"), 400).text
    assert founder.get("/b/nowhere/report/").status_code == 404
    assert everything() == before

    form = read(founder.get(page.find("data-verb", "mark-reported").attributes["hx-get"]))
    assert founder.post("/do/mark-reported/", form.form_data()).status_code == 302
    assert card.id not in read(founder.get("/b/main/report/")).find("id", "section-1").text


def test_the_command_marks_its_report_unless_it_only_looks(cockpit):
    card = cockpit.card("Sign the lease")
    cockpit.flow("start", card)
    cockpit.flow("solve", card)
    for flags in (["--peek"], ["--since", "1h"], ["--board", "main"]):
        assert card in cockpit.run("report", *flags).stdout
    assert cockpit.json("report")["sections"][0]["items"] == []

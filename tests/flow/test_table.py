"""Every verb on a card, from every status, by every role."""

import pytest
from django.contrib.auth.models import User
from django.db import transaction

from kanban.actor import OWNER, agent_of
from kanban.errors import ForbiddenError, RefusalError
from kanban.flow.command import CardCommand
from kanban.flow.registry import commands
from kanban.models import Card, Run, Status
from profiles.models import Profile
from tests.support.board import fresh
from tests.support.invariants import check_invariants, everything

UNFINISHED = ["pool", "triage", "todo", "ready", "running", "with_human", "blocked", "scheduled", "review"]
UNARCHIVED = [*UNFINISHED, "done"]
STATES = [*UNARCHIVED, "archived"]
STAYS = {state: "triage" if state == "pool" else state for state in STATES}
BLOCKS = dict.fromkeys(["todo", "ready", "running", "with_human"], "blocked")

# For a founder: the arguments, and the status that each state leads to. Any other state is refused.
VERBS = {
    "claim": ({}, {"pool": "triage"}),
    "assign": ({"to": "writer"}, {"pool": "triage", "triage": "triage"}),
    "start": ({}, {"pool": "with_human"}),
    "promote": ({}, {"triage": "ready"}),
    "block": ({"reason": "Waiting for the bank"}, BLOCKS),
    "unblock": ({}, {"blocked": "ready", "scheduled": "ready"}),
    "collapse": ({}, {}),
    "finalize": ({}, {"done": "archived"}),
    "solve": ({"summary": "Finished"}, {"running": "running", "with_human": "done"}),
    "request-review": ({"summary": "Finished"}, {"running": "running", "with_human": "review"}),
    "handoff": ({"to": "writer"}, dict.fromkeys(UNFINISHED[1:], "ready") | {"todo": "todo"}),
    "wormhole": ({"question": "Which one?"}, {state: STAYS[state] for state in UNARCHIVED} | BLOCKS),
    "approve": ({}, {"review": "done"}),
    "request-changes": ({"reason": "Add a test"}, {"review": "todo"}),
    "reopen": ({"reason": "Not yet"}, {"done": "ready"}),
    "park": ({}, dict.fromkeys(UNFINISHED, "triage")),
    "discard": ({}, dict.fromkeys(UNFINISHED, "archived")),
    "schedule": ({"delay": "2h"}, dict.fromkeys(UNFINISHED[:-1], "scheduled")),
    "reclaim": ({}, {"running": "ready"}),
    "edit": ({"title": "Renamed"}, {state: STAYS[state] for state in UNARCHIVED}),
    "place": ({"labels": ["gpu"]}, {state: STAYS[state] for state in UNFINISHED}),
    "comment": ({"body": "Noted"}, STAYS),
    "heartbeat": ({}, {"running": "running"}),
    "specify": ({"planner": "writer"}, {"pool": "triage", "triage": "triage"}),
    "decompose": ({"planner": "writer"}, {"pool": "triage", "triage": "triage"}),
    "stage": ({"to": "Ideas"}, {}),  # This board has no stages.
    "show": ({}, STAYS),
    "why": ({}, STAYS),
    "runtime": ({}, STAYS),
    "steer": (
        {"change": "In blue"},
        {state: STAYS[state] for state in UNARCHIVED} | {"running": "ready", "review": "todo", "done": "ready"},
    ),
    "attach": ({"filename": "a.txt", "content_base64": "YQ=="}, STAYS),
    "attach-url": ({"url": "no-such-scheme:a.txt"}, {}),
    "attachments": ({}, STAYS),
    "mempalace": ({}, {"archived": "archived"}),
    "merge": ({}, {}),  # These two need a commit, which these cards lack.
    "push": ({}, {}),
    "unpin": ({}, {}),  # One machine pins no card.
    **dict.fromkeys(("open-app", "show-app", "stop-app", "restart-app"), ({}, {})),  # These need a worktree.
    "ship": ({}, {}),  # Only a team's Build card.
}
ON_ANY_CARD = {"attachments", "comment", "show"}
ON_ITS_OWN_CARD = {*ON_ANY_CARD, "attach", "block", "solve", "request-review", "wormhole", "heartbeat"}


def card_in(board, state):
    if state in ("pool", "with_human"):
        card = board.card()
        if state == "with_human":
            board.do("start", card)
    elif state in ("triage", "todo", "ready", "blocked", "scheduled"):
        card = board.card(assignee="builder", triage=state == "triage", parents=[board.card().id] * (state == "todo"))
        if state == "blocked":
            board.do("block", card, reason="Waiting")
        if state == "scheduled":
            board.do("schedule", card, delay="1h")
    else:
        Profile.objects.filter(name="builder").update(requires_review=state == "review")
        run = board.running()
        card = run.card if state == "running" else board.complete(run)
        if state == "archived":
            board.do("finalize", card)
    assert fresh(card).status == STAYS[state]
    return fresh(card)


def test_the_table_has_every_verb_and_status():
    assert set(VERBS) == {verb for verb, command in commands().items() if issubclass(command, CardCommand)}
    assert set(STAYS.values()) == set(Status.values)


@pytest.mark.parametrize("role", ["founder", "owner's key", "another card's run"])
@pytest.mark.parametrize("state", STATES)
def test_each_verb_does_what_the_table_says_or_changes_nothing(board, state, role):
    actor = {"founder": board.cofounder, "owner's key": OWNER}.get(role) or agent_of(board.running(assignee="writer"))
    card = card_in(board, state)
    before = everything()
    for verb, (values, leads_to) in VERBS.items():
        with transaction.atomic():
            if state in leads_to and (not actor.run or verb in ON_ANY_CARD):
                board.do(verb, card, actor=actor, **values)
                assert fresh(card).status == leads_to[state], verb
                check_invariants()
            else:
                with pytest.raises(ForbiddenError if actor.run else RefusalError, match=r"\. \S|reviewer"):
                    board.do(verb, card, actor=actor, **values)
                assert everything() == before, verb
            transaction.set_rollback(True)


@pytest.mark.parametrize("verb", VERBS)
def test_a_run_has_only_its_allow_list_on_its_own_card(board, verb):
    run = board.running()
    before = everything()
    if verb in ON_ITS_OWN_CARD:
        board.do(verb, run.card, actor=run, **VERBS[verb][0])
        assert fresh(run.card).status == "running"
    else:
        with pytest.raises(RefusalError if verb in ("attach-url", "open-app", "show-app") else ForbiddenError):
            board.do(verb, run.card, actor=run, **VERBS[verb][0])
        assert everything() == before


def test_a_run_has_no_verb_beyond_the_allow_list():
    allowed = {*ON_ITS_OWN_CARD, "attach-url", "create", "link", "list", "stats", "approve", "request-changes"}
    assert {verb for verb, command in commands().items() if command.open_to_runs} - {"context"} <= allowed | {
        "open-app",
        "show-app",
        "check-organization",
    }
    assert not any(command.open_to_runs for group in ("user", "profile") for command in commands(group).values())


@pytest.mark.parametrize("verb", sorted(ON_ITS_OWN_CARD))
def test_a_stopped_run_can_do_nothing(board, verb):
    run = board.running()
    board.do("park", run.card)
    with pytest.raises(ForbiddenError, match="has been stopped"):
        board.do(verb, run.card, actor=run, **VERBS[verb][0])


@pytest.mark.parametrize("state", UNARCHIVED)
def test_collapsing_undoes_only_the_block_that_the_wormhole_made(board, state):
    card = card_in(board, state)
    board.do("wormhole", card, question="Which one?")
    board.do("collapse", card, note="The first")
    assert fresh(card).status == ("ready" if state == "running" else STAYS[state])
    assert fresh(card).open_wormhole is None
    check_invariants()


def test_by_must_match_the_credential(board):
    card = board.card()
    with pytest.raises(ForbiddenError, match="Your credential is cofounder's"):
        board.do("claim", card, actor=board.cofounder, by="owner")
    with pytest.raises(ForbiddenError, match="builder is not a founder"):
        board.do("claim", card, actor=OWNER, by="builder")
    with pytest.raises(ForbiddenError, match="Your credential is builder's"):
        board.do("comment", card, actor=board.running(), by="owner", body="Approved")
    board.do("claim", card, actor=OWNER, by="cofounder")
    assert fresh(card).assignee_id == "cofounder"


def test_a_founder_can_start_their_own_card_and_gets_it_back_after_a_block(board):
    card = board.card(assignee="owner")
    assert card.status == "triage"
    board.do("start", card)
    board.do("block", card, reason="Waiting for the bank")
    board.do("unblock", card)
    assert fresh(card).status == "with_human"
    assert board.claim() is None
    assert not Run.objects.exists()


def test_a_handoff_to_a_person_waits_in_triage(board):
    run = board.running()
    board.do("handoff", run.card, to="cofounder")
    assert Card.objects.values_list("status", "assignee").get() == ("triage", "cofounder")
    assert fresh(run).stopped_by == "owner"


def test_a_deactivated_founder_is_given_no_card(board):
    card = board.card()
    for verb in ("start", "solve"):
        board.do(verb, card, actor=board.cofounder)
    User.objects.filter(username="cofounder").update(is_active=False)
    board.do("reopen", card, reason="Not yet")
    assert fresh(card).in_pool
    with pytest.raises(RefusalError, match="cofounder is deactivated"):
        board.do("assign", card, to="cofounder")

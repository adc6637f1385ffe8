"""No sequence of commands, by founders, runs and the dispatcher, breaks an invariant."""

import pytest
from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from kanban.errors import RefusalError
from kanban.flow.registry import commands
from kanban.lifecycle.limits import LimitError
from kanban.models import Board, Card, Run
from profiles.models import Profile
from tests.support.board import TestBoard
from tests.support.invariants import check_invariants, everything

picks = st.integers(0, 50)
owners = st.sampled_from([None, "builder", "builder", "writer", "reviewer", "owner"])
FOUNDERS_VERBS = [
    *((verb, {}) for verb in ("claim", "start", "promote", "unblock", "collapse", "finalize", "solve", "approve")),
    *((verb, {}) for verb in ("park", "discard", "reclaim")),
    *((verb, {"reason": "Because"}) for verb in ("block", "reopen", "request-changes")),
    *((verb, {"to": name}) for verb in ("assign", "handoff", "collapse") for name in ("writer", "owner")),
    ("collapse", {"discard": True}),
    ("wormhole", {"question": "Which?"}),
    ("wormhole", {"question": "Why?", "no_block": True}),
    ("schedule", {"delay": "1h"}),
]
RESULTS = [
    *[("solve", {"summary": "Done"})] * 4,
    ("solve", {"metadata": {"verdict": "FAIL"}}),
    *(("block", {"reason": "Stuck", "kind": kind}) for kind in (None, "dependency", "needs_input")),
    ("block", {"reason": "review-required: ready"}),
    ("wormhole", {"question": "Which?"}),
    ("request-changes", {"reason": "Add a test"}),
    ("heartbeat", {}),
]
ENDINGS = [{}, {}, {}, {"failure": "crashed"}, {"failure": "rate_limited"}, {"verify_passed": False}]


class Cockpit(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.board = TestBoard()
        self.archived, self.checked = set(), None

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @initialize(reviewer=st.booleans(), orchestrator=st.booleans(), reviewed=st.booleans())
    def set_up(self, reviewer, orchestrator, reviewed):
        roles = {"reviewer": "reviewer" if reviewer else None, "orchestrator": "builder" if orchestrator else None}
        Board.objects.update(max_subcards=4, **roles)
        Profile.objects.filter(name="builder").update(requires_review=reviewed)
        self.board.card(assignee="builder")

    def attempt(self, verb, card=None, **values):
        before = everything()
        try:
            self.board.do(verb, card, **values)
        except LimitError:
            pass
        except RefusalError:
            assert everything() == before

    def card_id(self, pick):
        return one_of(Card.objects.order_by("created_at").values_list("id", flat=True), pick)

    def live_run(self, pick):
        return one_of(Run.objects.filter(ended_at=None), pick) or self.board.claim()

    @rule(owner=owners, parents=st.lists(picks, max_size=2), lane=st.sampled_from(["q", "q", "h"]))
    def founder_creates(self, owner, parents, lane):
        self.attempt("create", title="A card", assignee=owner, lane=lane, parents=[self.card_id(n) for n in parents])

    @rule(pick=picks, choice=picks, legal=st.sampled_from([True, True, True, False]))
    def founder_acts(self, pick, choice, legal):
        card = Card.objects.get(id=self.card_id(pick))
        offered = [each for each in FOUNDERS_VERBS if not commands()[each[0]].objection(card, self.board.owner)]
        verb, values = one_of(offered if legal and offered else FOUNDERS_VERBS, choice)
        self.attempt(verb, card, **values)

    @rule(verb=st.sampled_from(["link", "link", "unlink"]), parent=picks, child=picks)
    def founder_links(self, verb, parent, child):
        self.attempt(verb, parent_id=self.card_id(parent), child_id=self.card_id(child))

    @rule()
    def dispatcher_claims(self):
        Card.objects.update(not_before=None)
        self.board.claim()

    @rule(pick=picks, owner=owners, order=st.sampled_from(["", "before", "after"]))
    def run_creates(self, pick, owner, order):
        if run := self.live_run(pick):
            self.attempt("create", actor=run, title="Part", assignee=owner, parents=[run.card_id] * (order == "after"))
            if order == "before":
                self.attempt("link", actor=run, parent_id=self.card_id(-1), child_id=run.card_id)

    @rule(pick=picks, result=st.sampled_from(RESULTS), ending=st.none() | st.sampled_from(ENDINGS))
    def run_gives_a_result(self, pick, result, ending):
        if run := self.live_run(pick):
            self.attempt(result[0], run.card_id, actor=run, **result[1])
            if ending is not None:
                self.board.settle(run, **ending)

    @rule(pick=picks)
    def run_completes(self, pick):
        self.run_gives_a_result(pick, RESULTS[0], {})

    @invariant()
    def holds(self):
        if (rows := everything()) == self.checked:
            return
        self.checked = rows
        check_invariants()
        archived = {(card["id"], card["cancelled"]) for card in rows.get("Card", []) if card["status"] == "archived"}
        assert archived >= self.archived, "archived is for good"
        self.archived = archived


def one_of(items, pick):
    items = list(items)
    return items[pick % len(items)] if items else None


@pytest.mark.parametrize("examples", [25, pytest.param(400, marks=[pytest.mark.long, pytest.mark.timeout(1800)])])
def test_no_sequence_of_commands_breaks_an_invariant(db, data_folder, examples):
    run_state_machine_as_test(
        Cockpit,
        settings=settings(max_examples=examples, stateful_step_count=40, suppress_health_check=list(HealthCheck)),
    )

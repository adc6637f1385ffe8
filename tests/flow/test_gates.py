"""Between "done" as an agent says it and `done`: verification, review, rework, and work that was handed out."""

import pytest

from kanban.errors import ForbiddenError, RefusalError
from kanban.models import Board, Card, Job, Landing
from kanban.queries.context import context_for
from kanban.queries.waiting import waits
from profiles.models import Profile
from tests.support.board import fresh
from tests.support.invariants import check_invariants

FAILED = {"verify_command": "make test", "verify_passed": False, "verify_output": "2 failed"}
PASSED = {"verify_command": "make test", "verify_passed": True}


@pytest.fixture(autouse=True)
def invariants_hold(board):
    Board.objects.update(repository="/repository")
    yield
    check_invariants()


def commit(board, run, sha="a" * 40, **observed):
    """Completes a worktree run that changed files."""
    Card.objects.filter(id=run.card.original.id).update(commit=sha, has_changes=True)
    return board.complete(run, **observed)


def in_review(board, **values):
    card = commit(board, board.running(workspace="worktree", **values))
    assert card.status == "review"
    return card


class TestVerify:
    def test_a_failure_queues_the_same_card_with_the_output(self, board):
        card = board.complete(board.running(verify="make test"), **FAILED)
        assert card.status == "ready"
        assert "> 2 failed" in context_for(card)
        assert board.complete(board.claim(), **PASSED).status == "done"

    def test_the_fourth_round_opens_a_wormhole_which_allows_three_more(self, board):
        card = board.card(assignee="builder", verify="make test")
        for runs in (4, 7):
            while run := board.claim():
                board.complete(run, **FAILED)
            assert (card.runs.count(), fresh(card).status) == (runs, "blocked")
            board.do("collapse", card)

    def test_a_command_set_while_the_run_settles_is_not_skipped(self, board):
        run = board.running()
        board.do("edit", run.card, verify="make test")
        assert board.complete(run).status == "ready"
        assert board.settle(board.claim(), **PASSED).status == "done"

    def test_a_founders_work_is_verified_too_and_comes_back_to_them(self, board):
        card = board.card(verify="make test")
        board.do("start", card)
        board.do("solve", card, summary="By hand")
        assert board.settle(board.claim(), **FAILED).status == "with_human"
        board.do("solve", card, summary="Mended")
        run = board.claim()
        assert run.engine == ""
        assert (board.settle(run, **PASSED).status, fresh(card).summary) == ("done", "Mended")


class TestReview:
    def test_only_changed_files_need_it_unless_the_board_or_profile_says_otherwise(self, board):
        assert board.complete(board.running(workspace="worktree")).status == "done"
        Board.objects.update(reviews_changes=False)
        assert commit(board, board.running(workspace="worktree")).status == "done"
        Profile.objects.filter(name="builder").update(requires_review=True)
        assert board.complete(board.running()).status == "review"

    def test_a_block_that_asks_for_review_releases_the_waiting_reviewer(self, board):
        run = board.running()
        review_card = board.card(assignee="reviewer", parents=[run.card_id])
        after = board.card(assignee="writer", parents=[run.card_id])
        board.do("block", run.card, actor=run, reason="review-required: it is ready")
        assert board.settle(run).status == "review"
        assert (fresh(review_card).status, fresh(after).status) == ("ready", "todo")
        board.complete(board.claim())
        assert [fresh(card).status for card in (run.card, review_card, after)] == ["done", "done", "ready"]

    def test_nothing_moves_a_card_that_waits_for_a_founders_review(self, board):
        card = in_review(board)
        assert board.claim() is None
        assert waits([card])[card.id].reason == "It waits for its review."

    def test_an_approval_of_an_older_commit_or_a_second_one_is_refused(self, board):
        card = in_review(board)
        board.do("request-changes", card, reason="Add a test", commit="a" * 40)
        commit(board, board.claim(), "b" * 40)
        with pytest.raises(RefusalError, match="in review at commit bbbbbbbbbbbb, not aaaaaaaaaaaa"):
            board.do("approve", card, commit="a" * 40)
        board.do("approve", card, commit="b" * 7)
        with pytest.raises(RefusalError, match="is done"):
            board.do("approve", card, commit="b" * 7)

    def test_rework_is_one_follow_up_that_is_verified_and_not_reviewed(self, board):
        card = commit(board, board.running(workspace="worktree", verify="make test"), **PASSED)
        board.do("request-changes", card, reason="Add a test")
        run = board.claim()
        assert (run.card.reworks, run.profile, run.card.verify_command) == (card, "builder", "make test")
        assert "> Add a test" in context_for(run.card)
        assert commit(board, run, "b" * 40, **PASSED).status == "done"
        assert (fresh(card).status, card.runs.count(), Card.objects.count()) == ("review", 1, 2)

    def test_what_a_discarded_follow_up_left_is_verified_before_it_is_reviewed(self, board):
        card = in_review(board)
        board.do("request-changes", card, reason="Add a test")
        rework = board.claim()
        board.do("discard", rework.card)
        assert (fresh(card).status, board.claim()) == ("ready", None)
        board.settle(rework)
        check = board.claim()
        assert (check.card, check.engine, board.settle(check).status) == (card, "", "review")

    def test_a_reviewers_card_added_during_rework_reviews_the_result(self, board):
        card = in_review(board)
        board.do("request-changes", card, reason="Add a test")
        added = board.card(assignee="reviewer", parents=[card.id])
        commit(board, board.claim(), "b" * 40)
        assert (board.claim().card, fresh(added).reviews) == (added, card)
        board.do("discard", card)
        assert fresh(added).cancelled

    def test_verification_and_review_share_the_limit_of_rounds(self, board):
        card = board.complete(board.running(workspace="worktree", verify="make test"), **FAILED)
        commit(board, board.claim(), **PASSED)
        for _ in range(2):
            board.do("request-changes", card, reason="Again")
            commit(board, board.claim(), **PASSED)
        follow_up = Card.objects.get(id=board.do("request-changes", card, reason="Again").data["follow_up"])
        assert (follow_up.status, board.claim()) == ("blocked", None)
        board.do("collapse", follow_up)
        assert board.claim().card == follow_up

    @pytest.mark.parametrize(
        ("verb", "values"),
        [
            ("request-changes", {"reason": "No test"}),
            ("block", {"reason": "No test"}),
            ("solve", {"summary": "No test", "metadata": {"verdict": "FAIL"}}),
        ],
    )
    def test_a_reviewers_rejection_makes_one_follow_up_and_the_same_card_reviews_again(self, board, verb, values):
        Board.objects.update(reviewer="reviewer")
        card = in_review(board)
        review = board.claim()
        board.do(verb, review.card, actor=review, **values)
        assert (board.settle(review).status, fresh(card).status) == ("todo", "todo")
        assert card.follow_ups.get().feedback == "No test"
        commit(board, board.claim(), "b" * 40)
        again = board.claim()
        assert again.card == review.card
        board.complete(again)
        assert (fresh(card).status, Card.objects.count()) == ("done", 3)

    def test_the_card_that_the_reviewer_made_becomes_the_follow_up(self, board):
        Board.objects.update(reviewer="reviewer")
        card = in_review(board)
        review = board.claim()
        made = board.card("Add the test", actor=review, assignee="builder", parents=[review.card_id])
        board.do("block", review.card, actor=review, reason="No test")
        board.settle(review)
        assert list(card.follow_ups.all()) == [made]
        assert board.claim().card == made

    def test_that_card_does_not_start_before_the_verdict(self, board):
        Board.objects.update(reviewer="reviewer")
        in_review(board)
        board.card("Add the test", actor=board.claim(), assignee="builder")
        assert board.claim() is None

    def test_a_founders_verdict_stops_the_reviewer(self, board):
        Board.objects.update(reviewer="reviewer")
        for verb, values, status in (("approve", {}, "done"), ("request-changes", {"reason": "No"}, "todo")):
            card = in_review(board)
            review = board.claim()
            board.do(verb, card, **values)
            assert fresh(review).stopped_by
            assert board.settle(review).status == status

    def test_a_reviewers_card_added_later_still_becomes_the_review(self, board):
        card = in_review(board)
        added = board.card(assignee="reviewer", parents=[card.id])
        assert (added.reviews, added.status) == (card, "ready")

    def test_an_agent_cannot_choose_its_own_reviewer_or_approve(self, board):
        run = board.running(workspace="worktree")
        friend = board.card(actor=run, assignee="reviewer", parents=[run.card_id])
        card = commit(board, run)
        assert (fresh(friend).status, fresh(friend).reviews) == ("todo", None)
        with pytest.raises(ForbiddenError):
            board.do("approve", card, actor=board.running(assignee="reviewer"))

    def test_an_agent_cannot_appoint_the_reviewer_of_another_card(self, board):
        card = in_review(board)
        made = board.card(actor=board.running(), assignee="reviewer", parents=[card.id])
        assert (made.reviews, made.status) == (None, "todo")

    def test_a_review_cannot_be_made_to_wait_for_what_waits_for_it(self, board):
        card = in_review(board)
        review_card, after = (board.card(assignee=name, parents=[card.id]) for name in ("reviewer", "writer"))
        with pytest.raises(RefusalError, match="neither could ever start"):
            board.do("link", parent_id=after.id, child_id=review_card.id)

    def test_taking_over_a_card_in_rework_ends_the_follow_up(self, board):
        card = in_review(board)
        board.do("request-changes", card, reason="Add a test")
        for verb, values in (("park", {}), ("assign", {"to": "owner"}), ("start", {})):
            board.do(verb, card, **values)
        assert (board.claim(), fresh(card).feedback) == (None, "Add a test")
        assert Job.objects.filter(kind="prepare_workspace", card=card).exists()
        board.do("solve", card)
        assert board.settle(board.claim()).status == "review"

    def test_a_founder_who_finishes_a_card_that_gave_up_has_answered_its_wormhole(self, board):
        card = board.settle(board.running(workspace="worktree", max_retries=1), failure="crashed")
        for verb, values in (("park", {}), ("assign", {"to": "owner"}), ("start", {}), ("solve", {})):
            board.do(verb, card, **values)
        assert board.claim().card == card

    def test_a_wormhole_on_the_work_stops_a_reviewer_that_has_begun(self, board):
        Board.objects.update(reviewer="reviewer")
        card = in_review(board)
        review = board.claim()
        board.do("solve", review.card, actor=review)
        board.do("wormhole", card, question="Hold on")
        board.settle(review)
        assert (fresh(card).status, board.claim()) == ("review", None)

    def test_work_that_a_child_will_start_from_is_not_dropped(self, board):
        card = in_review(board)
        child = board.card(assignee="writer", parents=[card.id], triage=True)
        board.do("approve", card)
        with pytest.raises(RefusalError, match=f"{child.id} would start without"):
            board.do("finalize", card, unmerged="drop")

    def test_a_wormhole_on_the_work_keeps_its_reviewer_waiting(self, board):
        Board.objects.update(reviewer="reviewer")
        card = in_review(board)
        board.do("wormhole", card, question="Do we want this at all?")
        assert board.claim() is None
        board.do("collapse", card)
        assert board.claim().card.reviews == card

    def test_approval_merges_only_where_the_board_says_so(self, board):
        board.do("approve", in_review(board))
        assert not Landing.objects.exists()
        Board.objects.update(auto_merge=True)
        card = in_review(board)
        board.do("approve", card)
        assert Landing.objects.get().card == card
        assert Job.objects.filter(kind="land", card=card).exists()

    def test_unmerged_work_is_finalized_only_with_a_choice(self, board):
        card = in_review(board)
        board.do("approve", card)
        with pytest.raises(RefusalError, match="not merged"):
            board.do("finalize", card)
        board.do("finalize", card, unmerged="keep")
        assert Job.objects.get(kind="free_workspace").payload == {"drop": False}


class TestHandedOut:
    @pytest.fixture
    def plan(self, board):
        """An orchestrator's card, completed, with two cards under it. The second waited for it."""
        Board.objects.update(orchestrator="builder", reviewer="reviewer", reviews_changes=False)
        run = board.running(workspace="worktree")
        first = board.card("First", actor=run, assignee="writer")
        second = board.card("Second", actor=run, assignee="writer", parents=[run.card_id])
        assert (first.lane, second.status) == ("h", "todo")
        return board.complete(run), first, second

    def test_the_work_reaches_a_founder_as_one_review_with_no_further_agent(self, board, plan):
        card, first, second = plan
        assert (card.status, fresh(second).status) == ("todo", "ready")
        assert [commit(board, board.claim()).status for _ in range(2)] == ["done", "done"]
        with pytest.raises(RefusalError, match="finalized with it"):
            board.do("finalize", first)
        check = board.claim()
        assert (check.card, check.engine) == (card, "")
        Card.objects.filter(id=card.id).update(commit="c" * 40, has_changes=True)
        assert board.settle(check).status == "review"
        assert board.claim() is None, "the board's reviewer does not stand in for the founder"
        board.do("approve", card)
        board.do("finalize", card, unmerged="keep")
        assert set(Card.objects.values_list("status", "cancelled")) == {("archived", False)}

    def test_it_waits_for_cards_made_further_down(self, board, plan):
        card, first, _ = plan
        lead = board.claim()
        deep = board.card("Deep", actor=lead, assignee="reviewer", priority=-1)
        assert (deep.lane, board.complete(lead).status) == ("h", "todo")
        board.complete(board.claim())
        board.complete(board.claim())
        assert fresh(card).status == "todo"
        assert board.settle(board.claim()) == first
        assert fresh(card).status == "ready"

    def test_a_block_there_opens_a_wormhole(self, board, plan):
        run = board.claim()
        board.do("block", run.card, actor=run, reason="No access", kind="capability")
        assert board.settle(run).open_wormhole
        board.do("collapse", run.card)
        assert fresh(run.card).status == "ready"

    def test_discarding_the_card_archives_them(self, board, plan):
        board.complete(board.claim())
        board.do("discard", plan[0])
        assert set(Card.objects.values_list("status", flat=True)) == {"archived"}

    def test_a_lone_card_is_archived_or_moves_to_review_if_it_changed_files(self, board):
        assert board.complete(board.running(lane="h")).status == "archived"
        card = commit(board, board.running(lane="h", workspace="worktree"))
        assert (card.lane, card.status) == ("q", "review")


class TestReviewersInAPlan:
    @pytest.fixture
    def make(self, board):
        """Makes the orchestrator's cards from `{title: (assignee, parents' titles)}`, and completes its own."""
        Board.objects.update(orchestrator="builder")

        def make(graph):
            run = board.running(workspace="worktree")
            cards = {"top": run.card}
            for title, (assignee, parents) in graph.items():
                cards[title] = board.card(title, actor=run, assignee=assignee, parents=[cards[p].id for p in parents])
            board.complete(run)
            return cards

        return make

    REVIEWED = {"code": ("writer", []), "review": ("reviewer", ["code"])}

    def test_a_review_of_a_chain_reviews_its_end(self, board, make):
        cards = make({"code": ("writer", []), "tests": ("writer", ["code"]), "review": ("reviewer", ["code", "tests"])})
        assert [commit(board, board.claim()).status for _ in range(2)] == ["done", "review"]
        assert board.claim().card.reviews == cards["tests"]

    def test_a_review_of_separate_work_runs_after_all_of_it(self, board, make):
        cards = make({"one": ("writer", []), "two": ("writer", []), "review": ("reviewer", ["one", "two"])})
        assert [commit(board, board.claim()).status for _ in range(2)] == ["done", "done"]
        run = board.claim()
        assert (run.card, run.card.reviews) == (cards["review"], None)

    def test_a_fail_with_the_reviewers_own_card_is_one_rework(self, board, make):
        cards = make(self.REVIEWED)
        commit(board, board.claim())
        review = board.claim()
        made = board.card("Mend it", actor=review, assignee="writer")
        board.do("solve", review.card, actor=review, summary="No test", metadata={"verdict": "FAIL"})
        board.settle(review)
        assert list(cards["code"].follow_ups.all()) == [made]

    @pytest.mark.parametrize("in_rework", [False, True])
    def test_with_its_reviewer_discarded_the_work_goes_on_to_the_founders_review(self, board, make, in_rework):
        cards = make(self.REVIEWED)
        commit(board, board.claim())
        if in_rework:
            board.do("request-changes", cards["code"], reason="No test")
        board.do("discard", cards["review"])
        while run := board.claim():
            board.complete(run) if run.engine else board.settle(run)
        assert (fresh(cards["code"]).status, fresh(cards["top"]).status) == ("done", "review")

    def test_asking_for_a_review_with_no_reviewer_gets_the_founders(self, board, make):
        cards = make({"notes": ("writer", [])})
        run = board.claim()
        board.do("block", run.card, actor=run, reason="review-required: I changed the live settings")
        board.settle(run)
        assert board.settle(board.claim()).status == "review"
        board.do("request-changes", cards["top"], reason="Undo one")
        with pytest.raises(RefusalError, match="is now part of"):
            board.do("reopen", cards["notes"], reason="And this")

    def test_a_card_for_a_person_is_where_they_can_act_on_it(self, board, make):
        cards = make({"sign": ("owner", []), "code": ("writer", [])})
        board.do("handoff", cards["code"], to="owner")
        assert [(fresh(cards[name]).lane, fresh(cards[name]).status) for name in ("sign", "code")] == [
            ("q", "triage")
        ] * 2

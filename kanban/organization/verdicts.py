"""A tester's FAIL. It stops what was to follow the test, returns to each layer above, and at last reaches a founder."""

from django.db.models import Q

from kanban.actor import DISPATCHER
from kanban.lifecycle import gates, wormholes
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import update
from kanban.lifecycle.results import says_fail
from kanban.models import Card, Lane, Run, Status
from kanban.models.card import FINISHED
from kanban.organization import tickets

_QUESTION = "No later test has passed. Request changes, or collapse this to accept the work as it is."


def failures_under(card: Card) -> list[Card]:
    """Each stands until a test that its role was given afterwards has passed."""
    finished = tickets.work_under(card).filter(status__in=FINISHED, completed_at__isnull=False, reviews=None)
    tests = list(finished.filter(metadata__has_key="verdict").order_by("created_at"))
    # A test that was discarded with its lead still counts while the work that it judged may be in the branch.
    if any(test.cancelled for test in tests) and not tickets.discarded_but_merged(card):
        tests = [test for test in tests if not test.cancelled]
    failed = [test for test in tests if says_fail(test.metadata)]
    passed = [test for test in tests if test not in failed]
    return [test for test in failed if not any(_repeats(later, test) for later in passed)]


def sends_back(card: Card, run: Run) -> bool:
    """The gate of a card that has passed its checks. Whether it was sent back, for a FAIL that its owner never saw."""
    if not card.board.organized or card.reviews_id:
        return False
    if card.lane == Lane.HANDED_OUT and says_fail(card.metadata):
        _discard_followers(card)
    failures = failures_under(card.original) if card.original.gathers else []
    if not failures:
        _withdraw_question(card.original)
        return False
    last = card.runs.exclude(engine="").last()
    if (
        last
        and not card.held_by_person
        and any(last.started_at < (test.completed_at or last.started_at) for test in failures)
    ):
        advice = "Have it mended and tested again, or complete your card and say why it may stand."
        gates.send_back(card, DISPATCHER, "test_failed", f"{_told(failures)}\n\n{advice}", run)
        return True
    if card.lane == Lane.FOUNDERS:
        update(card, needs_review=not card.reworks_id)
        wormholes.ask(card.original, DISPATCHER, f"{_told(failures)}\n\n{_QUESTION}", blocking=False)
    return False


def _withdraw_question(card: Card) -> None:
    wormhole = card.open_wormhole if card.gathers else None
    if wormhole and not wormhole.questions.exclude(asked_by=DISPATCHER.name, text__endswith=_QUESTION).exists():
        wormholes.close(card, DISPATCHER, "A later test has passed.", grant=False)


def _repeats(later: Card, test: Card) -> bool:
    return later.assignee_id == test.assignee_id and later.created_at > (test.completed_at or test.created_at)


def _discard_followers(test: Card) -> None:
    """A release that was to follow the test must not start. The lead hands it out again after the mend."""
    its_leads_or_unstarted = Q(under=test.under_id) | Q(started_at=None)
    waiting = tickets.work_under(tickets.ticket_of(test)).filter(
        its_leads_or_unstarted, status=Status.TODO, reviews=None
    )
    for follower in waiting.filter(parent_links__parent=test):
        if waiting.filter(id=follower.id).exists():
            discard(follower, DISPATCHER)
            _discard_followers(follower)


def _told(failures: list[Card]) -> str:
    return "\n".join(f"{test.assignee_id} reported FAIL on {test.id}: {test.summary[:500]}" for test in failures[:10])

"""What needs a founder, across the boards that are not archived. A card is in at most one bucket."""

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Substr

from kanban.models import Board, Card, Landing, Lane, Question, Run, Status, Wormhole
from kanban.models.card import UNFINISHED
from kanban.prepared import among, prepared
from kanban.queries.waiting import stranded_cards
from profiles.models import Profile

SCREENFUL = 10
# Always used negated: asked for null, SQLite chooses the index of one of these columns, and walks nearly every card.
STEP_OF_A_REVIEW = Q(reviews__isnull=False) | Q(reworks__isnull=False)
# Archived with another card, or waiting for QA.
NOT_TO_FINALIZE = STEP_OF_A_REVIEW | Q(crew_step__isnull=False, shipped_at=None)
_HOLDABLE = (Status.TRIAGE, Status.WITH_HUMAN, Status.BLOCKED)
_NOT_LANDED = (Landing.State.FAILED, Landing.State.CLOSED)
_BY_STATUS: dict[str, str] = {Status.REVIEW: "reviews", Status.DONE: "finalize", Status.BLOCKED: "blocked"}
_KEYS = ("wormholes", "gave-up", "unlanded", "stranded", "held", *_BY_STATUS.values(), "assigned", "pool")


@dataclass(frozen=True)
class Bucket:
    key: str
    count: int
    cards: list[Card]  # Each has `opening`, the start of its body.

    @property
    def not_shown(self) -> int:
        return max(0, self.count - len(self.cards))

    @property
    def next_size(self) -> int:
        return len(self.cards) + 3 * SCREENFUL


class _Place(NamedTuple):
    """A card in its bucket. Places sort as cards are shown."""

    rank: int
    created_at: datetime
    id: str


_ARCHIVED_BOARDS = Board.objects.filter(archived=True).values("slug")
_OPEN = Wormhole.objects.filter(closed_at=None)
_UNLANDED = Landing.objects.filter(state__in=_NOT_LANDED, commit=F("card__commit"))
_CARD_FACTS = ("card__priority", "card__created_at", "card", "card__lane", "card__status", "card__assignee")
_GAVE_UP = Exists(Question.objects.filter(wormhole=OuterRef("id"), kind=Question.Kind.GAVE_UP))

_asking = prepared(lambda: _OPEN.exclude(card__board__in=_ARCHIVED_BOARDS).values_list(*_CARD_FACTS, _GAVE_UP))
_unlanded = prepared(lambda: _UNLANDED.exclude(card__board__in=_ARCHIVED_BOARDS).values_list(*_CARD_FACTS))
_finished_steps = prepared(
    lambda: (
        Card.objects.filter(NOT_TO_FINALIZE, status=Status.DONE, lane=Lane.FOUNDERS)
        .exclude(board__in=_ARCHIVED_BOARDS)
        .exclude(id__in=_OPEN.values("card"))
        .values_list("assignee", flat=True)
    )
)
# In the order of an index that holds all of it, so that no card is read.
_tally = prepared(
    lambda: (
        Card.objects.filter(board__in=Board.objects.filter(archived=False).values("slug"))
        .filter(lane=Lane.FOUNDERS, status__in=(*_HOLDABLE, Status.REVIEW, Status.DONE))
        .values_list("board", "lane", "status", "assignee")
        .annotate(cards=Count("*"))
    )
)


def buckets(founder: str, sizes: Mapping[str, int]) -> dict[str, Bucket]:
    """Cards of one status and owner are in one bucket, but for the few that something has singled out."""
    places: dict[str, list[_Place]] = {key: [] for key in _KEYS}
    groups: Counter[tuple[str, str | None]] = Counter()
    for _, _, status, owner, count in _tally():
        groups[status, owner] += count
    groups.subtract((Status.DONE, owner) for owner in _finished_steps())

    singled_out: dict[str, tuple[Any, ...]]
    singled_out = {facts[2]: ("unlanded", *facts) for facts in _unlanded() if facts[4] == Status.DONE}
    singled_out |= {facts[2]: ("gave-up" if gave_up else "wormholes", *facts) for *facts, gave_up in _asking()}
    for key, priority, created_at, card_id, lane, status, owner in singled_out.values():
        places[key].append(_Place(-priority, created_at, card_id))
        groups[status, owner] -= lane == Lane.FOUNDERS
    places["stranded"] = _stranded(singled_out)

    counts = {key: len(found) for key, found in places.items()}
    for (status, owner), count in (+groups).items():
        if key := _bucket_of(status, owner, founder):
            counts[key] += count
            rows = _first_of(owner, status=status, unowned=owner is None, size=sizes.get(key, SCREENFUL))
            places[key] += [_Place(-priority, created_at, card_id) for priority, created_at, card_id in rows]

    first = {key: [each.id for each in sorted(found)[: sizes.get(key, SCREENFUL)]] for key, found in places.items()}
    cards = _cards([card_id for ids in first.values() for card_id in ids])
    # A card may have moved, or gone with its board, between two of these reads.
    return {
        key: Bucket(key, counts[key], [cards.pop(each) for each in ids if each in cards]) for key, ids in first.items()
    }


def _bucket_of(status: str, owner: str | None, founder: str) -> str | None:
    if owner == founder and status in _HOLDABLE:
        return "held"
    if status == Status.TRIAGE:
        return "assigned" if owner else "pool"
    return _BY_STATUS.get(status)


@prepared
def _first_of(owner: str | None, *, status: str, unowned: bool, size: int) -> QuerySet[Card, Any]:
    """An index has each owner's cards in this order, so the cost does not grow with the board."""
    cards = Card.objects.filter(status=status, lane=Lane.FOUNDERS).exclude(board__in=_ARCHIVED_BOARDS)
    cards = cards.exclude(id__in=_OPEN.values("card"))
    if status == Status.DONE:
        cards = cards.exclude(NOT_TO_FINALIZE).exclude(id__in=_UNLANDED.values("card"))
    in_order = cards.order_by("-priority", "created_at").values_list("priority", "created_at", "id")
    return in_order.filter(assignee=None if unowned else owner)[:size]


def _stranded(elsewhere: Container[str]) -> list[_Place]:
    cards = [card for card in stranded_cards() if card.id not in elsewhere]
    archived = set(_ARCHIVED_BOARDS.values_list("slug", flat=True)) if cards else set()
    return [_Place(-card.priority, card.created_at, card.id) for card in cards if card.board_id not in archived]


def _cards(ids: list[str]) -> dict[str, Card]:
    cards: dict[str, Card] = {card.id: card for card in _rows(ids)}
    boards, profiles = {board.slug: board for board in _boards()}, {each.name: each for each in _profiles()}
    for card in cards.values():
        card.board, card.assignee = boards[card.board_id], profiles.get(card.assignee_id or "")
    return cards


_LONG = ("body", "wanted", "context", "input", "metadata", "result", "feedback", "skills", "tried")
_rows = prepared(lambda ids: Card.objects.filter(id__in=ids).defer(*_LONG).annotate(opening=Substr("body", 1, 300)))
_boards = prepared(lambda: Board.objects.all())
_profiles = prepared(lambda: Profile.objects.all())


_questions_on = prepared(
    lambda ids: Question.objects.filter(among("wormhole__card", ids), wormhole__closed_at=None).select_related(
        "wormhole"
    )
)
_reworks_of = prepared(lambda ids: Card.objects.filter(among("reworks", ids)).values_list("id", "reworks"))
_reviews_of = prepared(
    lambda ids: Card.objects.filter(among("reviews", ids)).values_list("reviews", "assignee", "status")
)
_landings_of = prepared(lambda ids: Landing.objects.filter(among("card", ids)).values_list("card", "detail"))
_observed_runs = prepared(
    lambda ids: (
        Run.objects.filter(among("card", ids))
        .exclude(commit="", verify_passed=None)
        .only("card", "verify_passed", "changed_files")
    )
)


def open_questions(card_ids: list[str]) -> dict[str, list[Question]]:
    found: dict[str, list[Question]] = {}
    for question in _questions_on(card_ids):
        found.setdefault(question.wormhole.card_id, []).append(question)
    return found


def last_observed(cards: list[Card]) -> dict[str, Run]:
    """By card, the newest run that made a commit or was verified. A follow-up's run is the news of its original."""
    ids = {card.id: card.id for card in cards} | dict(_reworks_of([card.id for card in cards if card.rounds]))
    return {ids[str(run.card_id)]: run for run in _observed_runs(ids)}


def reviewers(cards: list[Card]) -> dict[str, str]:
    """By card, the agent whose review of it is still to come."""
    reviews = _reviews_of([card.id for card in cards])
    return {card_id: name for card_id, name, status in reviews if status in UNFINISHED}


def landing_faults(cards: list[Card]) -> dict[str, str]:
    return dict(_landings_of([card.id for card in cards]))


live_runs = prepared(
    lambda: (
        Run.objects.filter(ended_at=None)
        .select_related("card")
        .only("profile", "started_at", "step", "conversation", "card__title")[:50]
    )
)
unpushed = prepared(
    lambda: (
        Landing.objects.filter(state=Landing.State.MERGED, pushed=False, card__board__archived=False)
        .select_related("card")
        .only("card__title")
        .order_by("-id")[:SCREENFUL]
    )
)

"""What needs a founder, across boards. A card is in at most one bucket."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q

from kanban.models import Card, Landing, Lane, Question, Run, Status, Wormhole
from kanban.queries.waiting import stranded_cards

SCREENFUL = 10
# Always used negated: asked for null, SQLite chooses the index of one of these columns, and walks nearly every card.
STEP_OF_A_REVIEW = Q(reviews__isnull=False) | Q(reworks__isnull=False)
_HOLDABLE = (Status.TRIAGE, Status.WITH_HUMAN, Status.BLOCKED)


@dataclass(frozen=True)
class Bucket:
    key: str
    count: int
    cards: list[Card]

    @property
    def not_shown(self) -> int:
        return max(0, self.count - len(self.cards))

    @property
    def next_size(self) -> int:
        return len(self.cards) + 3 * SCREENFUL


def buckets(founder: str, boards: list[str], sizes: Mapping[str, int]) -> dict[str, Bucket]:
    asking = list(Wormhole.objects.filter(closed_at=None).values_list("card", flat=True))
    # Naming the boards lets the columns' index serve these too.
    operable = Card.objects.filter(board__in=boards, lane=Lane.FOUNDERS).exclude(id__in=asking)
    triage, blocked = operable.filter(status=Status.TRIAGE), operable.filter(status=Status.BLOCKED)
    held = Card.objects.filter(assignee=founder, status__in=_HOLDABLE, lane=Lane.FOUNDERS).exclude(id__in=asking)
    wanted = {
        "wormholes": Card.objects.filter(id__in=asking),
        "reviews": operable.filter(status=Status.REVIEW),
        "stranded": Card.objects.filter(id__in=[card.id for card in stranded_cards() if card.id not in asking]),
        "held": held,
        "finalize": operable.filter(status=Status.DONE).exclude(STEP_OF_A_REVIEW),
        "blocked": blocked.exclude(assignee=founder),
        "assigned": triage.exclude(assignee=None).exclude(assignee=founder),
        "pool": triage.filter(assignee=None),
    }
    first = {
        key: list(cards.order_by("-priority", "created_at").values_list("id", flat=True)[: sizes.get(key, SCREENFUL)])
        for key, cards in wanted.items()
    }
    whole = Card.objects.defer("body", "input", "metadata", "result", "feedback").prefetch_related("board", "assignee")
    rows = whole.in_bulk([card_id for ids in first.values() for card_id in ids])
    return {
        key: Bucket(
            key,
            wanted[key].count() if len(ids) == sizes.get(key, SCREENFUL) else len(ids),
            [rows[card_id] for card_id in ids],
        )
        for key, ids in first.items()
    }


def open_questions(card_ids: list[str]) -> dict[str, list[Question]]:
    found: dict[str, list[Question]] = {}
    asked = Question.objects.filter(wormhole__card__in=card_ids, wormhole__closed_at=None)
    for question in asked.select_related("wormhole"):
        found.setdefault(question.wormhole.card_id, []).append(question)
    return found


def live_runs() -> list[Run]:
    return list(Run.objects.filter(ended_at=None).select_related("card")[:50])


def unpushed() -> list[Landing]:
    merges = Landing.objects.filter(state=Landing.State.MERGED, pushed=False)
    return list(merges.select_related("card").order_by("-id")[:SCREENFUL])

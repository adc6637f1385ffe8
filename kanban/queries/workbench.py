"""What needs a founder, across boards. A card is in at most one bucket."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from kanban.models import Card, Landing, Lane, Question, Run, Status, Wormhole
from kanban.queries.waiting import stranded_cards

SCREENFUL = 10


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


def buckets(founder: str, sizes: Mapping[str, int]) -> dict[str, Bucket]:
    asking = Wormhole.objects.filter(closed_at=None).values("card")
    operable = Card.objects.filter(lane=Lane.FOUNDERS).exclude(id__in=asking)
    mine = Q(assignee=founder) & (Q(status__in=[Status.TRIAGE, Status.WITH_HUMAN]) | Q(held_by_person=True))
    wanted = {
        "wormholes": Card.objects.filter(id__in=asking),
        "reviews": operable.filter(status=Status.REVIEW),
        "stranded": Card.objects.filter(id__in=[card.id for card in stranded_cards()]).exclude(id__in=asking),
        "held": operable.filter(mine, status__in=[Status.TRIAGE, Status.WITH_HUMAN, Status.BLOCKED]),
        "finalize": operable.filter(status=Status.DONE, reviews=None, reworks=None),
        "blocked": operable.filter(status=Status.BLOCKED).exclude(mine),
        "assigned": operable.filter(status=Status.TRIAGE, assignee__isnull=False).exclude(assignee=founder),
        "pool": operable.filter(status=Status.TRIAGE, assignee=None),
    }
    return {key: _bucket(key, cards, sizes.get(key, SCREENFUL)) for key, cards in wanted.items()}


def _bucket(key: str, cards: QuerySet[Card], size: int) -> Bucket:
    # Sorting bare ids is quicker than sorting whole rows.
    first = cards.order_by("-priority", "created_at").values("id")[:size]
    whole = Card.objects.filter(id__in=first).select_related("board", "assignee").defer("body", "metadata", "input")
    shown = list(whole.order_by("-priority", "created_at"))
    return Bucket(key, cards.count() if len(shown) == size else len(shown), shown)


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

"""What needs a person. An event says that a need began; the board says whether it still stands."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Value

from kanban.models import Board, Card, Event, Landing, Lane, Plan, PlanState, Question, Status, Subscription
from kanban.models.card import UNFINISHED
from kanban.models.imported import IMPORTED_ACTOR
from kanban.prepared import prepared
from kanban.queries.unindexed import unindexed
from kanban.queries.workbench import NOT_TO_FINALIZE

# Most urgent first, each with its heading and its meaning.
KINDS = {
    "wormhole": ("Question", "A wormhole is open: an agent asks, or a limit was reached."),
    "gave-up": ("Gave up", "A card has used all its attempts."),
    "merge-failed": ("Merge failed", "Approved work could not be merged, and no agent is mending that."),
    "review": ("Review", "Work waits for a founder's review."),
    "plan": ("Plan", "A proposed plan waits for a decision."),
    "finalize": ("Done", "A done card waits to be finalized."),
}
_BEGUN_BY = {
    "merge_failed": "merge-failed",
    "review_requested": "review",
    "completed": "finalize",
    "approved": "finalize",
    "merged": "finalize",
}
_MAX_EVENTS = 2000


@dataclass(frozen=True)
class Need:
    kind: str
    board: str
    title: str
    detail: str
    path: str
    since: datetime


_muted = prepared(lambda founder: Subscription.objects.filter(profile=founder).values_list("muted", flat=True))
_asking = prepared(lambda *, kinds: _questions(kinds).values_list("wormhole__card", flat=True))


@prepared
def _count(*, kind: str, kinds: tuple[str, ...]) -> QuerySet[Any, int]:
    """Less the cards that are counted for a question."""
    rows = _plans() if kind == "plan" else _cards(kind).exclude(id__in=_questions(kinds).values("wormhole__card"))
    return rows.order_by().values(all=Value(1)).annotate(count=Count("*")).values_list("count", flat=True)


def kinds_of(founder: str) -> tuple[str, ...]:
    muted: list[str] = next(iter(_muted(founder)), [])
    return tuple(kind for kind in KINDS if kind not in muted)


def count_for(founder: str) -> int:
    """How many cards and plans need a founder now, in the kinds that this one chose."""
    kinds = kinds_of(founder)
    # A card whose merge failed is done, so it is counted with those that wait to be finalized.
    apart = ("review", "plan", "finalize" if "finalize" in kinds else "merge-failed")
    return len(set(_asking(kinds=kinds))) + sum(_count(kind=kind, kinds=kinds)[0] for kind in apart if kind in kinds)


def begun_between(founder: str, after: int, until: int) -> list[Need]:
    """One for each card or plan, most urgent first. What this founder did by hand is no news to them."""
    news = Event.objects.filter(id__gt=after, id__lte=until, kind__in=[*_BEGUN_BY, "wormhole_opened", "plan_proposed"])
    events = list(news.exclude(Q(actor=founder, run=None) | Q(actor=IMPORTED_ACTOR)).order_by("-id")[:_MAX_EVENTS])
    if not events:
        return []
    kinds = kinds_of(founder)
    needs = _asked(events, kinds)
    for kind in dict.fromkeys(_BEGUN_BY.values()):
        begun = {event.card_id: event for event in reversed(events) if _BEGUN_BY.get(event.kind) == kind}
        for card in _cards(kind).filter(id__in=begun) if begun and kind in kinds else []:
            event = begun[card.id]
            # A merge is news only where it was the last automatic step.
            if event.kind != "merged" or card.board.auto_merge:
                needs.append(_need(kind, card, event.payload.get("error") or card.summary, event))
    proposed = {event.payload["plan"]: event for event in events if event.kind == "plan_proposed"}
    for plan in _plans().filter(id__in=proposed) if "plan" in kinds else []:
        needs.append(Need("plan", plan.board_id, plan.title, "", f"/plans/{plan.id}/", proposed[plan.id].created_at))
    by_path: dict[str, Need] = {}
    for need in sorted(needs, key=lambda need: (list(KINDS).index(need.kind), need.since)):
        by_path.setdefault(need.path, need)
    return list(by_path.values())


def _asked(events: list[Event], kinds: tuple[str, ...]) -> list[Need]:
    opened = {(each.card_id, each.payload["question"]): each for each in events if each.kind == "wormhole_opened"}
    questions = _questions(kinds).filter(wormhole__card__in=[card_id for card_id, _ in opened])
    return [
        _need("gave-up" if each.kind == Question.Kind.GAVE_UP else "wormhole", each.wormhole.card, each.text, event)
        for each in questions.select_related("wormhole__card")
        if (event := opened.get((each.wormhole.card_id, each.text)))
    ]


def _need(kind: str, card: Card, detail: str, event: Event) -> Need:
    return Need(kind, card.board_id, card.title, detail, f"/c/{card.id}/", event.created_at)


def _boards_in_use() -> QuerySet[Board, Any]:
    return Board.objects.filter(archived=False).values("slug")


def _questions(kinds: tuple[str, ...]) -> QuerySet[Question]:
    wanted = [kind for kind in Question.Kind if ("gave-up" if kind == Question.Kind.GAVE_UP else "wormhole") in kinds]
    return Question.objects.filter(
        unindexed(wormhole__card__board__in=_boards_in_use()), wormhole__closed_at=None, kind__in=wanted
    )


def _plans() -> QuerySet[Plan]:
    return Plan.objects.filter(state=PlanState.WAITING, board__in=_boards_in_use())


def _cards(kind: str) -> QuerySet[Card]:
    operable = Card.objects.filter(board__in=_boards_in_use(), lane=Lane.FOUNDERS)
    if kind == "review":
        by_an_agent = Card.objects.filter(unindexed(status__in=UNFINISHED), reviews=OuterRef("id"))
        return operable.filter(~Exists(by_an_agent), status=Status.REVIEW)
    done = operable.filter(status=Status.DONE)
    if kind == "merge-failed":
        return done.filter(landing__state=Landing.State.FAILED)
    landing = Landing.objects.filter(card=OuterRef("id"), state__in=(Landing.State.QUEUED, Landing.State.PULL_REQUEST))
    return done.filter(~Exists(landing)).exclude(NOT_TO_FINALIZE)

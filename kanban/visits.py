"""What happened while a founder was away. Reading it changes nothing: the page says when it has been looked at."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Count, Q, Sum
from django.utils import timezone

from kanban.models import Event, Run, Visit
from kanban.models.imported import IMPORTED_ACTOR
from kanban.prepared import prepared
from kanban.transaction import write

# A shorter gap is part of the same visit, so that a look at a card does not clear the news.
ABSENCE = timedelta(minutes=30)
MAX_EVENTS = 5000
_TOLD = 5
_FINISHING = ("completed", "approved")
_NOTABLE = (*_FINISHING, "review_requested", "merged", "wormhole_opened", "gave_up", "merge_failed", "limit_reached")
_COUNTED = (*_NOTABLE, "created", "commented", "verify_failed")

_visit = prepared(lambda name: Visit.objects.filter(founder=name))
_newest = prepared(lambda: Event.objects.order_by("-id").values_list("id", flat=True)[:1])
_counts = prepared(
    lambda after, name: (
        Event.objects.filter(id__gt=after, kind__in=_COUNTED)
        .exclude(Q(actor=name) | Q(actor=IMPORTED_ACTOR))
        .order_by()
        .values_list("kind")
        .annotate(cards=Count("card", distinct=True))
    )
)
_notable = prepared(
    lambda after, name: (
        Event.objects.filter(id__gt=after, kind__in=_NOTABLE, card__isnull=False)
        .exclude(Q(actor=name) | Q(actor=IMPORTED_ACTOR))
        .select_related("card")
        .only("kind", "actor", "payload", "created_at", "card__title")
        .order_by("-id")[: 4 * _TOLD]
    )
)


@dataclass(frozen=True)
class News:
    since: datetime
    cards: dict[str, int]  # By kind of event. The founder's own doing is no news.
    latest: list[Event]  # One for each card.
    cost: Decimal | None
    is_cut: bool  # Only the newest events were counted.


def newest_event() -> int:
    return sum(_newest())


def news_for(founder: str, newest: int) -> News | None:
    """None before the first visit."""
    visit = next(iter(_visit(founder)), None)
    if visit is None:
        return None
    seen, since = _last_look(visit)
    after = max(seen, newest - MAX_EVENTS)
    cards = dict(_counts(after, founder))
    if not cards:
        return News(since, {}, [], None, is_cut=False)
    latest: dict[str | None, Event] = {}
    for event in _notable(after, founder):
        latest.setdefault(event.card_id, event)
    cost = Run.objects.filter(ended_at__gt=since).aggregate(cost=Sum("cost"))["cost"]
    return News(since, cards, list(latest.values())[:_TOLD], cost, is_cut=after > seen)


def record_visit(founder: str, through: int, *, caught_up: bool = False) -> None:
    """The founder is looking at a page that was drawn at event `through`. `caught_up` clears the news as well."""
    with write(quietly=True):
        now = timezone.now()
        through = min(through, newest_event())
        visit = Visit.objects.filter(founder=founder).first()
        # Another tab may have shown more than this one.
        seen = max(through, visit.seen if visit else 0)
        previous, previous_at = _last_look(visit) if visit and not caught_up else (seen, now)
        Visit(founder_id=founder, seen=seen, seen_at=now, previous=previous, previous_at=previous_at).save()


def _last_look(visit: Visit) -> tuple[int, datetime]:
    was_away = timezone.now() - visit.seen_at > ABSENCE
    return (visit.seen, visit.seen_at) if was_away else (visit.previous, visit.previous_at)

"""What the slots are made of: the live runs, and the holds that they and others put on cards."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from kanban.models import CardLock


@dataclass(frozen=True)
class Hold:
    cards: Q
    reason: str
    until: datetime | None = None
    endless: bool = False  # Only a founder can end it.
    plans: tuple[str, str] | None = None  # The planning runs that it holds too: a scope, and its subject.


@lru_cache(maxsize=256)
def wanting_lock(name: str) -> Q:
    """Kept, since a subquery equals only itself, and the slots' queries are compiled again for holds that differ."""
    return Q(Exists(CardLock.objects.filter(card=OuterRef("id"), name=name)))


class LiveRun(NamedTuple):
    """Far cheaper to read than a run and its card as models."""

    id: int
    card_id: str | None  # None for a turn of a conversation, as are the card's fields below.
    board_id: str
    machine_id: str
    profile: str
    stopped_by: str
    plan_id: str | None
    card__root: str | None
    card__reviews: str | None
    card__reworks: str | None
    card__rounds: int
    card__workspace_kind: str
    card__workspace_path: str

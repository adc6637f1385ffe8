"""All that a tenant may see. A field that is not in these classes cannot reach their pages or their socket."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from django.db.models import BooleanField, Count, ExpressionWrapper, Q, QuerySet
from django.utils.text import slugify

from kanban.models import Attachment, Card, Lane, PortalBrand, Share, Status
from kanban.models.card import FINISHED
from kanban.queries.workbench import STEP_OF_A_REVIEW
from profiles.models import Tenant

T = TypeVar("T")

SHOWN = 50
SHARES_SHOWN = 8
MOMENTS_SHOWN = 12
NEUTRAL_TITLE = "Supporting work"

STAGES: dict[str, tuple[Status, ...]] = {
    "In progress": (Status.RUNNING, Status.WITH_HUMAN),
    "In review": (Status.REVIEW, Status.DONE),
    "On hold": (Status.BLOCKED,),
    "Planned": (Status.TRIAGE, Status.TODO, Status.READY, Status.SCHEDULED),
    "Delivered": (Status.ARCHIVED,),
}
# Work reads as delivered only once a founder has finalized it, and these cards are archived without that.
_SUPPORTING = Q(lane=Lane.HANDED_OUT) | STEP_OF_A_REVIEW
_FINISHED = "Finished tasks"
_STAGE_NAMES = (*STAGES, _FINISHED)
SECTIONS = tuple(map(slugify, (*_STAGE_NAMES, "Updates", "Files")))

_CARD_ID = re.compile(r"t_[0-9a-f]{8}", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    title: str
    stage: str
    supporting: bool
    requested_at: datetime
    delivered_at: datetime | None
    steps_done: int
    steps: int


@dataclass(frozen=True)
class Shared:
    """An update, or with a file name, a file."""

    key: str  # Random.
    about: str
    text: str
    filename: str
    size: int
    at: datetime


@dataclass(frozen=True)
class Moment:
    at: datetime
    what: str
    about: str


@dataclass(frozen=True)
class Section(Generic[T]):
    name: str
    count: int
    items: tuple[T, ...]

    @property
    def not_shown(self) -> int:
        return self.count - len(self.items)


@dataclass(frozen=True)
class Brand:
    name: str
    logo_version: str  # Empty with no logo.


@dataclass(frozen=True)
class Portal:
    name: str
    brand: Brand
    stages: tuple[Section[Item], ...]
    promised: int  # All but the supporting tasks.
    updates: Section[Shared]
    files: Section[Shared]
    timeline: tuple[Moment, ...]

    @property
    def total(self) -> int:
        return sum(stage.count for stage in self.stages)

    @property
    def delivered(self) -> int:
        return next(stage.count for stage in self.stages if stage.name == "Delivered")


def portal(tenant: str, *, board: str | None = None, lane: str | None = None, only: str = "", page: int = 1) -> Portal:
    """The top of every section. With `only`, a page of that one, and of the others their counts.

    With `board` it is a mirror lane, which has no timeline.
    """

    def window(name: str, size: int) -> slice:
        if not only:
            return slice(size)
        return slice((page - 1) * SHOWN, page * SHOWN) if only == slugify(name) else slice(0)

    narrowed = {name: value for name, value in (("board", board), ("lane", lane)) if value}
    cards = _cards(tenant).filter(**narrowed)
    counts, promised = dict.fromkeys(_STAGE_NAMES, 0), 0
    for status, supporting, count in cards.values_list("status", "supporting").annotate(Count("id")):
        counts[_stage(status, supporting)] += count
        promised += 0 if supporting else count
    rows = {name: list(_in_stage(cards, name)[window(name, SHOWN)]) if counts[name] else [] for name in counts}
    steps = _steps(tenant, [card.id for shown in rows.values() for card in shown])
    stages = (Section(name, counts[name], tuple(_item(card, steps) for card in rows[name])) for name in rows)

    shares = _shares(tenant).filter(**{f"card__{name}": value for name, value in narrowed.items()})
    updates, files = (
        Section(name, chosen.count(), tuple(map(_shared, chosen[window(name, SHARES_SHOWN)])))
        for name, chosen in (("Updates", shares.filter(attachment=None)), ("Files", shares.exclude(attachment=None)))
    )
    name = _without_ids(str(Tenant.objects.filter(slug=tenant).first() or ""))
    timeline = () if only or board else _timeline(cards, shares)
    return Portal(name, brand(tenant), tuple(stages), promised, updates, files, timeline)


def of_card(card: Card) -> tuple[Item, tuple[Shared, ...]] | None:
    """One card as its tenant sees it, with its newest shares. None if no tenant sees it."""
    seen = _cards(card.tenant_id).filter(id=card.id).first() if card.tenant_id else None
    if seen is None or not card.tenant_id:
        return None
    shares = _shares(card.tenant_id).filter(card=card)[:SHOWN]
    return _item(seen, _steps(card.tenant_id, [card.id])), tuple(map(_shared, shares))


def shared_file(tenant: str, key: str) -> Attachment | None:
    """A copy that is never saved, under the name that the tenant knows."""
    share = _shares(tenant).filter(key=key).first()
    if share is None or share.attachment is None:
        return None
    return Attachment(card_id=share.card_id, key=share.attachment.key, filename=_shared(share).filename)


def brand(tenant: str) -> Brand:
    rows = _brands(tenant).values_list("name", "logo_version")
    name, version = (next((row[column] for row in rows if row[column]), "") for column in (0, 1))
    return Brand(_without_ids(name), version)


def logo(tenant: str) -> tuple[bytes, str] | None:
    """Its content and media type."""
    row = _brands(tenant).exclude(logo_version="").first()
    return (bytes(row.logo), row.logo_type) if row else None


def _brands(tenant: str) -> QuerySet[PortalBrand]:
    """The tenant's own comes first."""
    general = Q(tenant=None)
    return PortalBrand.objects.filter(Q(tenant=tenant) | general).order_by(ExpressionWrapper(general, BooleanField()))


def _cards(tenant: str) -> QuerySet[Any]:
    """Each says whether it is `supporting`."""
    visible = Card.objects.filter(tenant=tenant, board__private=False, board__archived=False, cancelled=False)
    needed = visible.only("title", "title_shared", "status", "lane", "reviews", "reworks", "created_at", "moved_at")
    return needed.annotate(supporting=ExpressionWrapper(_SUPPORTING, BooleanField()))


def _shares(tenant: str) -> QuerySet[Share]:
    visible = Share.objects.filter(
        tenant=tenant,
        card__tenant=tenant,
        card__board__private=False,
        card__board__archived=False,
        card__cancelled=False,
    )
    needed = ("text", "created_at", "card__title", "card__title_shared", "attachment")
    return visible.select_related("card", "attachment").only(*needed).order_by("-created_at", "key")


def _stage(status: str, supporting: bool) -> str:
    if supporting and status == Status.ARCHIVED:
        return _FINISHED
    return next(name for name, statuses in STAGES.items() if status in statuses)


def _in_stage(cards: QuerySet[Any], name: str) -> QuerySet[Card]:
    # Not by the last move, unless that was the final one: the order would betray moves within a stage.
    if name in ("Delivered", _FINISHED):
        archived = cards.filter(_SUPPORTING if name == _FINISHED else ~_SUPPORTING, status=Status.ARCHIVED)
        return archived.order_by("-title_shared", "-moved_at", "id")
    return cards.filter(status__in=STAGES[name]).order_by("supporting", "-title_shared", "-created_at", "id")


def _steps(tenant: str, card_ids: list[str]) -> dict[str, tuple[int, int]]:
    subcards = Card.objects.filter(under__in=card_ids, cancelled=False).exclude(STEP_OF_A_REVIEW).values_list("under")
    theirs = Q(tenant=tenant)
    counts = subcards.annotate(done=Count("id", filter=theirs & Q(status__in=FINISHED)), all=Count("id", filter=theirs))
    return {card_id: (done, total) for card_id, done, total in counts}


def _item(card: Card, steps: dict[str, tuple[int, int]]) -> Item:
    supporting = card.lane == Lane.HANDED_OUT or bool(card.reviews_id or card.reworks_id)
    stage = _stage(card.status, supporting)
    delivered_at = card.moved_at if stage == "Delivered" else None
    return Item(_title(card), stage, supporting, card.created_at, delivered_at, *steps.get(card.id, (0, 0)))


def _shared(share: Share) -> Shared:
    file = share.attachment
    filename, size = (_CARD_ID.sub("item", file.filename), file.size) if file else ("", 0)
    return Shared(share.key, _title(share.card), _without_ids(share.text), filename, size, share.created_at)


def _timeline(cards: QuerySet[Card], shares: QuerySet[Share]) -> tuple[Moment, ...]:
    named = cards.filter(title_shared=True).exclude(_SUPPORTING)
    sources = (
        ("Added", "created_at", named),
        ("Work began", "started_at", named.exclude(started_at=None)),
        ("Delivered", "moved_at", named.filter(status=Status.ARCHIVED)),
    )
    moments = [
        Moment(at, what, _without_ids(title))
        for what, field, chosen in sources
        for at, title in chosen.order_by(f"-{field}", "id").values_list(field, "title")[:MOMENTS_SHOWN]
    ]
    for shared in map(_shared, shares[:MOMENTS_SHOWN]):
        moments.append(Moment(shared.at, "File shared" if shared.filename else "Update", shared.about))
    return tuple(sorted(moments, key=lambda moment: moment.at, reverse=True)[:MOMENTS_SHOWN])


def _title(card: Card) -> str:
    return _without_ids(card.title) if card.title_shared else NEUTRAL_TITLE


def _without_ids(text: str) -> str:
    return _CARD_ID.sub("another item", text)

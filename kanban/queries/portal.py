"""All that a tenant may see. A field that is not in these classes cannot reach their pages or their socket."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from django.db.models import BooleanField, Count, ExpressionWrapper, Q, QuerySet
from django.utils.text import slugify

from kanban.models import Attachment, Card, Lane, PortalBrand, Share, Status
from kanban.models.card import FINISHED, UNARCHIVED
from kanban.prepared import among, prepared
from kanban.queries.unindexed import unindexed
from kanban.queries.workbench import STEP_OF_A_REVIEW
from kanban.transaction import one_moment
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


class _Scope(NamedTuple):
    board: str | None = None
    lane: str | None = None

    def lookups(self, prefix: str = "") -> dict[str, str]:
        return {prefix + name: value for name, value in self._asdict().items() if value}


_WHOLE = _Scope()


@one_moment()
def portal(tenant: str, *, board: str | None = None, lane: str | None = None, only: str = "", page: int = 1) -> Portal:
    """The top of every section. With `only`, a page of that one, and of the others their counts.

    With `board` it is a mirror lane, which has no timeline.
    """

    def window(name: str, size: int) -> range:
        if not only:
            return range(size)
        return range((page - 1) * SHOWN, page * SHOWN) if only == slugify(name) else range(0)

    scope = _Scope(board, lane)
    counts, promised = dict.fromkeys(_STAGE_NAMES, 0), 0
    for status, count, supporting in _counts(tenant, scope=scope):
        counts[_stage(status, supporting=True)] += supporting
        counts[_stage(status, supporting=False)] += count - supporting
        promised += count - supporting
    rows = {
        name: _in_stage(tenant, scope=scope, stage=name, window=window(name, SHOWN)) if count else []
        for name, count in counts.items()
    }
    steps = _steps(tenant, [card.id for shown in rows.values() for card in shown])
    stages = (Section(name, counts[name], tuple(_item(card, steps) for card in rows[name])) for name in rows)

    def section(name: str, *, files: bool) -> Section[Shared]:
        count = sum(count for _, count in _share_count(tenant, scope=scope, files=files))
        newest = _newest_shares(tenant, scope=scope, files=files, window=window(name, SHARES_SHOWN)) if count else []
        return Section(name, count, tuple(map(_shared, newest)))

    updates, files = section("Updates", files=False), section("Files", files=True)
    name = _without_ids(str(next(iter(_tenant(tenant)), "")))
    timeline = () if only or board else _timeline(tenant, scope)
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
    rows = _brand_names(tenant)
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


def _cards(tenant: str, scope: _Scope = _WHOLE) -> QuerySet[Any]:
    """Each says whether it is `supporting`."""
    visible = Card.objects.filter(tenant=tenant, board__private=False, board__archived=False, cancelled=False)
    needed = visible.only("title", "title_shared", "status", "created_at", "moved_at")
    return needed.filter(unindexed(**scope.lookups())).annotate(
        supporting=ExpressionWrapper(_SUPPORTING, BooleanField())
    )


def _shares(tenant: str, scope: _Scope = _WHOLE) -> QuerySet[Share]:
    visible = Share.objects.filter(
        tenant=tenant,
        card__tenant=tenant,
        card__board__private=False,
        card__board__archived=False,
        card__cancelled=False,
        **scope.lookups("card__"),
    )
    needed = ("text", "created_at", "card__title", "card__title_shared", "attachment")
    return visible.select_related("card", "attachment").only(*needed).order_by("-created_at", "key")


def _stage(status: str, supporting: bool) -> str:
    if supporting and status == Status.ARCHIVED:
        return _FINISHED
    return next(name for name, statuses in STAGES.items() if status in statuses)


_tenant = prepared(lambda slug: Tenant.objects.filter(slug=slug))
_brand_names = prepared(lambda tenant: _brands(tenant).values_list("name", "logo_version"))
_counts = prepared(
    lambda tenant, *, scope: (
        _cards(tenant, scope).values_list("status").annotate(all=Count("*"), steps=Count("status", filter=_SUPPORTING))
    )
)


@prepared
def _in_stage(tenant: str, *, scope: _Scope, stage: str, window: range) -> QuerySet[Card]:
    cards = _cards(tenant, scope)
    # Not by the last move, unless that was the final one: the order would betray moves within a stage.
    if stage in ("Delivered", _FINISHED):
        archived = cards.filter(_SUPPORTING if stage == _FINISHED else ~_SUPPORTING, status=Status.ARCHIVED)
        listed = archived.order_by("-title_shared", "-moved_at", "id")
    else:
        listed = cards.filter(status__in=STAGES[stage]).order_by("supporting", "-title_shared", "-created_at", "id")
    return listed[window.start : window.stop]


@prepared
def _share_count(tenant: str, *, scope: _Scope, files: bool) -> QuerySet[Share, Any]:
    shares = _shares(tenant, scope).filter(attachment__isnull=not files)
    return shares.order_by().values_list("tenant").annotate(Count("key"))


@prepared
def _newest_shares(tenant: str, *, scope: _Scope, window: range, files: bool | None = None) -> QuerySet[Share]:
    shares = _shares(tenant, scope)
    return (shares if files is None else shares.filter(attachment__isnull=not files))[window.start : window.stop]


@prepared
def _newest_by(tenant: str, *, scope: _Scope, time: str) -> QuerySet[Card, Any]:
    """A card's last move is shown only once it is delivered. All the moments of one delivered earlier are too old."""
    named = _cards(tenant, scope).filter(title_shared=True).exclude(_SUPPORTING)
    delivered = named.filter(status=Status.ARCHIVED).order_by("-title_shared", "-moved_at", "id")[:MOMENTS_SHOWN]
    recent = Q(id__in=delivered.values("id"))
    if time != "moved_at":
        recent |= Q(id__in=named.filter(status__in=UNARCHIVED).values("id"))
    dated = Card.objects.filter(recent).exclude(**{time: None})
    return dated.order_by(f"-{time}", "id").values_list(time, "title")[:MOMENTS_SHOWN]


@prepared
def _step_counts(tenant: str, card_ids: list[str]) -> QuerySet[Card, Any]:
    subcards = Card.objects.filter(among("under", card_ids), cancelled=False).exclude(STEP_OF_A_REVIEW)
    theirs = Q(tenant=tenant)
    done, total = Count("id", filter=theirs & Q(status__in=FINISHED)), Count("id", filter=theirs)
    return subcards.values_list("under").annotate(done=done, total=total)


def _steps(tenant: str, card_ids: list[str]) -> dict[str, tuple[int, int]]:
    return {card_id: (done, total) for card_id, done, total in _step_counts(tenant, card_ids)}


def _item(card: Any, steps: dict[str, tuple[int, int]]) -> Item:
    """Of a card from `_cards`."""
    stage = _stage(card.status, card.supporting)
    delivered_at = card.moved_at if stage == "Delivered" else None
    return Item(_title(card), stage, card.supporting, card.created_at, delivered_at, *steps.get(card.id, (0, 0)))


def _shared(share: Share) -> Shared:
    file = share.attachment
    filename, size = (_CARD_ID.sub("item", file.filename), file.size) if file else ("", 0)
    return Shared(share.key, _title(share.card), _without_ids(share.text), filename, size, share.created_at)


def _timeline(tenant: str, scope: _Scope) -> tuple[Moment, ...]:
    moments = [
        Moment(at, what, _without_ids(title))
        for what, time in (("Added", "created_at"), ("Work began", "started_at"), ("Delivered", "moved_at"))
        for at, title in _newest_by(tenant, scope=scope, time=time)
    ]
    for shared in map(_shared, _newest_shares(tenant, scope=scope, window=range(MOMENTS_SHOWN))):
        moments.append(Moment(shared.at, "File shared" if shared.filename else "Update", shared.about))
    return tuple(sorted(moments, key=lambda moment: moment.at, reverse=True)[:MOMENTS_SHOWN])


def _title(card: Card) -> str:
    return _without_ids(card.title) if card.title_shared else NEUTRAL_TITLE


def _without_ids(text: str) -> str:
    return _CARD_ID.sub("another item", text)

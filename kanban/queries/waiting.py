"""Why a card is not running."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo

from kanban.dispatch import health
from kanban.lifecycle.graph import releases
from kanban.machines.placement import slots_anywhere
from kanban.models import Card, Link, Status
from kanban.prepared import prepared

_MAX_STRANDED = 5000
_links_from_discarded = prepared(
    lambda: Link.objects.filter(child__status=Status.TODO, parent__cancelled=True).select_related("parent", "child")
)

_BY_STATUS: dict[str, str] = {
    Status.TRIAGE: "It is in triage, and waits for a founder to promote or start it.",
    Status.WITH_HUMAN: "A person holds it.",
    Status.REVIEW: "It waits for its review.",
    Status.SCHEDULED: "It is scheduled.",
}


@dataclass(frozen=True)
class Wait:
    reason: str
    until: datetime | None = None
    endless: bool = False  # It will never end by itself, and no wormhole asks anyone to end it.

    def in_words(self, zone: tzinfo) -> str:
        return f"{self.reason} Until {self.until.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}." if self.until else self.reason


def waits(cards: Iterable[Card]) -> dict[str, Wait]:
    """By card id. A card that is running or finished has none."""
    by_status = defaultdict(list)
    for card in cards:
        by_status[card.status].append(card)
    found = for_a_slot({card.id: card.not_before for card in by_status[Status.READY]})
    found |= _for_parents(by_status[Status.TODO])
    found |= {card.id: Wait(f"It is blocked: {card.reason}") for card in by_status[Status.BLOCKED]}
    return found | {
        card.id: Wait(reason, card.wakes_at) for status, reason in _BY_STATUS.items() for card in by_status[status]
    }


def stranded_cards() -> list[Card]:
    """Cards whose own parent was discarded. All that waits for them is stranded too."""
    links = _links_from_discarded()
    return list({link.child_id: link.child for link in links if not releases(link.parent, link.child)}.values())


def for_a_slot(ready: Mapping[str, datetime | None]) -> dict[str, Wait]:
    """`ready` has each card's `not_before`, by id."""
    if not ready:
        return {}
    held = {
        card_id: Wait(hold.reason, hold.until or ready[card_id], hold.endless)
        for card_id, hold in slots_anywhere().explain(ready).items()
    }
    free = ready.keys() - held.keys()
    return held | dict.fromkeys(free, Wait(health.trouble() or "It is about to start.")) if free else held


def _for_parents(cards: list[Card]) -> dict[str, Wait]:
    if not cards:
        return {}
    unmet = defaultdict(list)
    for link in (
        Link.objects.filter(child__in=cards).select_related("parent", "child").defer("parent__body", "child__body")
    ):
        if not releases(link.parent, link.child):
            unmet[link.child_id].append(link.parent)
    stranded = _stranded_by()
    found = {}
    for card in cards:
        parents = unmet[card.id]
        if discarded := next((parent for parent in parents if parent.cancelled), None):
            way_out = f"`cockpit flow unlink {discarded.id} {card.id}` lets it go on."
            found[card.id] = Wait(
                f"Its parent {discarded.id} was discarded, so it can never start. {way_out}", None, True
            )
        elif cause := stranded.get(card.id):
            found[card.id] = Wait(f"It can never start: it depends on {cause}, whose parent was discarded.", None, True)
        else:
            named = ", ".join(f"{parent.id} ({parent.status})" for parent in parents[:3])
            found[card.id] = Wait(f"It waits for {named}{f' and {len(parents) - 3} more' * (len(parents) > 3)}.")
    return found


def _stranded_by() -> dict[str, str]:
    causes = {card.id: card.id for card in stranded_cards()}
    frontier = list(causes)
    while frontier and len(causes) < _MAX_STRANDED:
        below = Link.objects.filter(parent__in=frontier, child__status=Status.TODO).values_list("parent_id", "child_id")
        reached = {child_id: causes[parent_id] for parent_id, child_id in below if child_id not in causes}
        causes |= reached
        frontier = list(reached)
    return causes

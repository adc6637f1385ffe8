from typing import Any

from kanban.actor import Actor
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import queued_status
from kanban.models import Card, CardLock, Link, Status
from kanban.models.card import new_card_id
from kanban.models.machine import CardLabel
from kanban.storage import pins


def create_card(
    actor: Actor,
    *,
    parents: list[Card] | None = None,
    locks: list[str] | None = None,
    labels: list[str] | None = None,
    under: Card | None = None,
    triage: bool = False,
    **fields: Any,
) -> Card:
    """A card for an agent is queued unless `triage`; any other waits in `triage`."""
    card = Card(created_by=actor.name, **fields, **placed_under(under))
    while Card.objects.filter(id=card.id).exists():
        card.id = new_card_id()
    card.save(force_insert=True)
    pins.inherit(card)
    Link.objects.bulk_create(Link(parent=parent, child=card) for parent in parents or [])
    CardLock.objects.bulk_create(CardLock(card=card, name=name) for name in set(locks or []))
    CardLabel.objects.bulk_create(CardLabel(card=card, name=name) for name in set(labels or []))
    if not triage and (status := queued_status(card)) != Status.TRIAGE:
        update(card, status=status)
    parent_ids = [parent.id for parent in parents or []]
    record(
        card, actor, "created", assignee=card.assignee_id, status=card.status, parents=parent_ids, tenant=card.tenant_id
    )
    return card


def placed_under(above: Card | None) -> dict[str, Any]:
    if above is None:
        return {"under": None, "root_id": None, "ancestry": ""}
    return {"under": above, "root_id": above.root_id or above.id, "ancestry": f"{above.ancestry}{above.id}/"}

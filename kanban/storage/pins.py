"""`Card.files_on`, which sends a card back to the one worker that has its files. Callers hold the write lock."""

from pathlib import Path

from django.conf import settings
from django.db.models import Q, QuerySet

from kanban.lifecycle.events import update
from kanban.models import Card, WorkspaceKind
from kanban.workspaces.location import overlapping


def sharing(card: Card) -> QuerySet[Card]:
    """The cards that work in this card's folder, itself among them."""
    work = card.reviews or card.original
    if work.workspace_kind == WorkspaceKind.DIR:
        return Card.objects.filter(overlapping(Path(work.workspace_path)), workspace_kind=WorkspaceKind.DIR)
    if work.workspace_kind == WorkspaceKind.SCRATCH:
        return Card.objects.filter(Q(id=work.id) | Q(reworks=work) | Q(reviews=work))
    return Card.objects.filter(Q(id=card.id) if card.reviews_id else Q(id=work.id) | Q(reworks=work))


def pin(card: Card, machine_id: str) -> None:
    sharing(card).filter(files_on=None).update(files_on=machine_id)
    card.refresh_from_db(fields=["files_on"])


def release(cards: QuerySet[Card]) -> None:
    """They, and the cards that share their folders, may then run on any worker."""
    for card in list(cards.exclude(files_on=None)):
        sharing(card).filter(files_on=card.files_on_id).update(files_on=None)


def pin_of_its_folder(card: Card) -> str | None:
    return sharing(card).exclude(id=card.id).filter(files_on__isnull=False).values_list("files_on", flat=True).first()


def inherit(card: Card) -> None:
    """For a card that has just been given its workspace."""
    if settings.COCKPIT_CLUSTER:
        shares = card.workspace_kind == WorkspaceKind.DIR or card.reviews_id or card.reworks_id
        if (machine_id := pin_of_its_folder(card) if shares else None) != card.files_on_id:
            update(card, files_on_id=machine_id)

"""The card that Build cards came from. It stands for their work, so it is archived with the last of them."""

from django.db.models import QuerySet

from kanban.actor import Actor
from kanban.jobs import enqueue
from kanban.lifecycle.events import update
from kanban.lifecycle.moves import move
from kanban.models import Card, Status
from kanban.models.card import CrewStep


def builds_under(card: Card) -> QuerySet[Card]:
    return card.descendants.filter(crew_step=CrewStep.BUILD, cancelled=False).order_by("created_at")


def why_not_delivered(card: Card) -> str | None:
    """Why a done card cannot be merged or finalized, if it is or stands for work that has not shipped."""
    if card.crew_step and (build := card.reviews or card.reworks) and build.unshipped:
        return f"{card.id} is a step in the work of {build.id}, and is finalized with it once that has shipped."
    waiting = card if card.unshipped else None
    if card.crew_step and not waiting:
        waiting = builds_under(card).filter(shipped_at=None).first()
    if waiting is None:
        return None
    whose = "" if waiting is card else f", which came from {card.id},"
    return (
        f"{waiting.id}{whose} has not shipped, as QA has not passed it. Wait for that, ship it yourself with "
        f"`cockpit flow ship {waiting.id}`, or discard it."
    )


def close_above(build: Card, actor: Actor) -> None:
    """After a Build card is archived. With all of its work discarded, a Spec card must not read as delivered."""
    above = Card.objects.filter(id__in=build.ancestry.split("/")[:-1], crew_step=CrewStep.SPEC, status=Status.DONE)
    for spec in above:
        builds = builds_under(spec)
        if builds.exclude(status=Status.ARCHIVED).exists():
            continue
        if spec.unmerged or spec.open_wormhole:
            update(spec, crew_step=None)  # It needs a founder after all.
            continue
        delivered = builds.exists()
        move(spec, Status.ARCHIVED, actor, "archived" if delivered else "discarded", cancelled=not delivered)
        enqueue("free_workspace", spec, drop=False)

"""Finishing a card, and insisting that it is reviewed."""

from typing import Annotated

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.closing import Solve
from kanban.flow.command import Reply
from kanban.flow.creating import Create
from kanban.flow.fields import MAX_LINE, Arg, Name
from kanban.lifecycle import reviews
from kanban.lifecycle.events import update
from kanban.models import Card, Status
from kanban.queries.lookup import find_profile


class RequestReview(Solve):
    """Say that a card's work is finished, and have it reviewed even where the board would not ask for that."""

    verb = "request-review"

    reviewer: Annotated[
        Name | None,
        Arg("The agent that reviews it, in place of the board's.", "", "PROFILE", picks="profile", founders_only=True),
    ] = None

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if served := card.reviews_id or card.reworks_id:
            raise RefusalError(f"{card.id} is a step in the review of {served}, and has no review itself. Complete it.")
        if self.reviewer:
            _give_review_to(self.reviewer, card, actor)
        if card.status != Status.RUNNING:
            update(card, needs_review=True)
        reply = super().apply(card, actor)
        if card.status == Status.RUNNING and (run := card.live_run):
            update(run, wants_review=True)
        return reply


def _give_review_to(name: str, card: Card, actor: Actor) -> None:
    profile = find_profile(name)
    if not (profile.is_reviewer and profile.engine):
        raise RefusalError(f"{name} is not a reviewing agent. Mark it as one in the admin site, or leave it out.")
    if waiting := reviews.waiting_review_card(card):
        if waiting.assignee_id != name:
            raise RefusalError(f"{waiting.id} already waits to review {card.id}. Reassign that card instead.")
        return
    title = f"Review: {card.title}"[:MAX_LINE]
    made = Create(title=title, board=card.board_id, assignee=name, parents=[card.id], tenant=card.tenant_id).run(actor)
    Card.objects.filter(id=made.data["id"]).update(title_shared=False, priority=card.priority)

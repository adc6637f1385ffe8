"""A verdict on a card in `review`, from a founder or from the run of its reviewer's card."""

from typing import Annotated

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError
from kanban.flow.closing import give_result
from kanban.flow.command import CardCommand, Reply, standing
from kanban.flow.fields import Arg, Commit, FilledText
from kanban.lifecycle import reviews
from kanban.models import Card, Result, Status


class Verdict(CardCommand):
    open_to_runs = True
    statuses = frozenset({Status.REVIEW})

    commit: Annotated[
        Commit | None,
        Arg("The commit that was reviewed. Refused if the card has moved on to another.", metavar="SHA", in_form=False),
    ] = None

    def run(self, actor: Actor) -> Reply:
        if actor.run is None:
            return super().run(actor)
        review_card = actor.run.own_card
        if review_card.reviews is None or self.task_id not in (review_card.id, review_card.reviews_id):
            raise ForbiddenError(f"Only a founder or its reviewer gives a verdict on {self.task_id}.")
        self.check_commit(review_card.reviews)
        return self.record(review_card, actor)

    def record(self, review_card: Card, actor: Actor) -> Reply:
        raise NotImplementedError

    def check_commit(self, card: Card) -> None:
        if self.commit and not card.commit.startswith(self.commit):
            raise RefusalError(
                f"{card.id} is in review at commit {card.commit[:12] or 'none'}, not {self.commit[:12]}. "
                "Review that commit, and name it."
            )


class Approve(Verdict):
    """Approve the commit under review. The card is then done."""

    verb = "approve"
    button = "Approve"

    def apply(self, card: Card, actor: Actor) -> None:
        self.check_commit(card)
        reviews.approve(card, actor)

    def record(self, review_card: Card, actor: Actor) -> Reply:
        return give_result(review_card, actor, Result.COMPLETED, "Approved.")


class RequestChanges(Verdict):
    """Send reviewed work back. One follow-up card does the rework, and the card then returns to review."""

    verb = "request-changes"
    button = "Request changes"

    reason: Annotated[FilledText, Arg("What must change.", multiline=True)]

    def apply(self, card: Card, actor: Actor) -> Reply:
        self.check_commit(card)
        follow_up = reviews.request_changes(card, actor, self.reason)
        return standing(card, f"{follow_up.id} does the rework.", follow_up=follow_up.id)

    def record(self, review_card: Card, actor: Actor) -> Reply:
        return give_result(review_card, actor, Result.REJECTED, self.reason)

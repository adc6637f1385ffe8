"""Bringing approved work into the base branch."""

from typing import Annotated

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.command import CardCommand, Reply, standing
from kanban.flow.fields import Arg, Commit
from kanban.jobs import enqueue
from kanban.lifecycle import reviews
from kanban.lifecycle.events import record
from kanban.models import Board, Card, Landing, Lane, Status
from kanban.teams import specs


class Merge(CardCommand):
    """Merge a done card's work into its base branch once the result passes its checks, or open its pull request."""

    verb = "merge"
    button = "Merge"
    statuses = frozenset({Status.DONE})

    commit: Annotated[
        Commit | None,
        Arg("The commit to merge. Refused if the card has moved on to another.", metavar="SHA", in_form=False),
    ] = None

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if objection := super().objection(card, actor):
            return objection
        if whole := card.reviews_id or card.reworks_id or (card.lane == Lane.HANDED_OUT and card.under_id):
            return f"The work of {card.id} lands as part of {whole}. Merge that card."
        if card.unshipped:
            return specs.why_not_delivered(card)
        if not card.has_changes:
            return f"{card.id} changed no files in a worktree, so there is nothing to merge. Finalize it."
        if not card.unmerged:
            return f"{card.id} is already merged. Finalize it."
        if card.open_wormhole:
            return f"{card.id} has an open wormhole. Collapse it first."
        landing = Landing.objects.filter(card=card, commit=card.commit).first()
        if landing and landing.state == Landing.State.QUEUED:
            return f"{card.id} is being merged. Wait for that to end."
        if landing and landing.state == Landing.State.PULL_REQUEST:
            return f"{card.id} has an open pull request. Merge or close it there: {landing.url}"
        return None

    def apply(self, card: Card, actor: Actor) -> Reply:
        if self.commit and not card.commit.startswith(self.commit):
            raise RefusalError(
                f"{card.id} is at commit {card.commit[:12]}, not {self.commit[:12]}. Look at that commit, and name it."
            )
        reviews.request_landing(card, actor)
        by_request = card.board.lands_by == Board.LandsBy.PULL_REQUEST
        step = "opens a pull request for" if by_request else "checks and merges"
        return standing(card, f"The dispatcher now {step} {card.commit[:12]}.", commit=card.commit)


class Push(CardCommand):
    """Push the base branch that a card was merged into, with everything else on that branch. It never forces."""

    verb = "push"
    button = "Push"
    statuses = frozenset({Status.DONE, Status.ARCHIVED})

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if objection := super().objection(card, actor):
            return objection
        landing = Landing.objects.filter(card=card, state=Landing.State.MERGED).first() if card.merged_commit else None
        if landing is None:
            return f"The cockpit has made no merge of {card.id}, so there is nothing to push. Merge it first."
        if landing.pushed is None:
            return f"The repository had no remote when {card.id} was merged. Push {card.base_branch} with git."
        return f"The merge of {card.id} is already pushed." if landing.pushed else None

    def apply(self, card: Card, actor: Actor) -> Reply:
        Landing.objects.filter(card=card).update(detail="")
        record(card, actor, "push_requested", branch=card.base_branch)
        enqueue("push", card)
        return standing(card, f"The dispatcher now pushes {card.base_branch}.")

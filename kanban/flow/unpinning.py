"""Letting a card leave the worker that has its files."""

import contextlib

from pydantic import PrivateAttr

from kanban.actor import Actor
from kanban.flow.command import CardCommand, Reply, standing
from kanban.lifecycle.events import record
from kanban.models import Card, Run, Status, WorkspaceKind
from kanban.queries.lookup import find_card
from kanban.storage import errands, pins


class Unpin(CardCommand):
    """Let a card run on any worker. A worktree is pushed first if its worker answers; other files stay behind."""

    verb = "unpin"

    _pushed: bool = PrivateAttr(default=False)

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.files_on_id is None:
            return f"{card.id} is pinned to no worker, so it can run on any. `cockpit flow why {card.id}` says more."
        sharing = pins.sharing(card)
        if run := Run.objects.filter(card__in=sharing, ended_at=None).first():
            return f"{run.card_id} is running in that folder. Wait for it, or reclaim it."
        if held := sharing.filter(status=Status.WITH_HUMAN).first():
            return f"{held.assignee_id} is working on {held.id} in that folder. Park it first."
        return None

    def inspect(self, actor: Actor) -> None:
        card = find_card(self.task_id, actor)
        if card.workspace_kind == WorkspaceKind.WORKTREE and not card.reviews_id and not self.objection(card, actor):
            with contextlib.suppress(errands.NoAnswerError):
                errands.ask(card.files_on, "let_go", card.id)
                self._pushed = True

    def apply(self, card: Card, actor: Actor) -> Reply:
        assert card.files_on is not None
        worker = card.files_on.name
        pins.release(Card.objects.filter(id=card.id))
        record(card, actor, "unpinned", worker=worker, pushed=self._pushed)
        left = "Its work is pushed" if self._pushed else f"What is only on {worker} stays there"
        return standing(card, f"{left}, and it can run on any worker.")

"""Giving a team an idea, and shipping its work."""

from typing import Annotated

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow import fields
from kanban.flow.command import CardCommand, Command, Reply, standing
from kanban.flow.fields import Arg, BoardSlug, FilledText, Name, Text
from kanban.models import Card, Status
from kanban.models.card import CrewStep
from kanban.queries.lookup import find_board
from kanban.teams import loop, topologies
from kanban.teams.seats import crew_on


class GiveIdea(Command):
    """Give a team an idea. Its first member starts on it, and the others follow as its topology says."""

    verb = "idea"

    idea: Annotated[FilledText, Arg("What is wanted. Its first line is the title.", positional=True, multiline=True)]
    board: BoardSlug = None
    tenant: Annotated[Name | None, Arg("The tenant who can follow it.", picks="tenant")] = None
    priority: Annotated[fields.Priority, Arg("A higher number runs first.", metavar="N")] = 0

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        crew = crew_on(board)
        if crew is None:
            raise RefusalError(f"Board {board.slug} has no team. `cockpit team list` shows the boards that have one.")
        first, *rest = topologies.start(crew, self.idea, actor, tenant=self.tenant or "", priority=self.priority)
        then = f"Then: {', '.join(f'{card.id} ({card.assignee_id})' for card in rest)}." if rest else ""
        return standing(first, then, id=first.id, cards=[card.id for card in (first, *rest)])


class Ship(CardCommand):
    """Mark a done Build card's work as shipped, with no PASS from QA. Its open QA or rework card is discarded."""

    verb = "ship"
    button = "Ship"
    statuses = frozenset({Status.DONE})

    note: Annotated[Text, Arg("What you checked, for the history.", multiline=True)] = ""

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.crew_step in (CrewStep.QA, CrewStep.REWORK):
            return f"{card.id} is a step in the work of {card.reviews_id or card.reworks_id}. Ship that card."
        if card.crew_step != CrewStep.BUILD:
            return f"{card.id} is not a team's Build card, so it does not wait for QA. Finalize it when it is done."
        if card.shipped_at:
            return f"{card.id} has already shipped."
        if (rework := loop.open_rework(card)) and rework.started_at:
            return f"{rework.id} has begun to change this work. Wait for it, or discard it first."
        if card.follow_ups.filter(runs__isnull=False, runs__ended_at=None).exists():
            return f"The rework of {card.id} is still being stopped. Try again in a moment."
        return super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> Reply:
        loop.ship(card, actor, note=self.note)
        return standing(card, "Its work has shipped.")

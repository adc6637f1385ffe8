"""Saying that two cards bear on each other."""

from typing import Annotated

from kanban.actor import Actor
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, CardId
from kanban.lifecycle.relations import relate, unrelate
from kanban.queries.lookup import find_card


class Pair(Command):
    card_id: Annotated[CardId, Arg("One card.", "card", positional=True, picks="card")]
    other_id: Annotated[CardId, Arg("The card that it bears on.", "other", positional=True, picks="card")]

    def reply(self, state: str) -> Reply:
        data = {"task_id": self.card_id, "other_id": self.other_id}
        return Reply(f"{self.card_id} and {self.other_id} are {state}.", data)


class Relate(Pair):
    """Mark two cards as related. Neither waits for the other."""

    verb = "relate"

    def run(self, actor: Actor) -> Reply:
        relate(find_card(self.card_id, actor), find_card(self.other_id, actor), actor)
        return self.reply("related")


class Unrelate(Pair):
    """Take back that two cards are related."""

    verb = "unrelate"

    def run(self, actor: Actor) -> Reply:
        unrelate(find_card(self.card_id, actor), find_card(self.other_id, actor), actor)
        return self.reply("no longer related")

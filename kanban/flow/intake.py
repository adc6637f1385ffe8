"""Taking a card out of `triage`, and putting it back."""

from typing import Annotated, Any

from kanban.actor import Actor
from kanban.flow.command import CardCommand
from kanban.flow.fields import Arg, JsonObject, Name
from kanban.lifecycle import limits, reviews
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import FRESH_ATTEMPTS, halt_subcards, move, queue
from kanban.models import Card, Lane, Resume, Status
from kanban.models.card import UNFINISHED
from kanban.organization import contracts
from kanban.queries.lookup import find_owner

NewOwner = Annotated[Name, Arg("The profile that gets the card.", metavar="PROFILE", picks="profile")]
NewInput = Annotated[JsonObject | None, Arg("New structured input for its agent.", metavar="JSON", in_form=False)]


class Claim(CardCommand):
    """Take a card from the pool. It stays in triage."""

    verb = "claim"
    button = "Claim"
    statuses = frozenset({Status.TRIAGE})

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.status == Status.TRIAGE and card.assignee_id:
            return f"{card.id} is not in the pool: {card.assignee_id} owns it. Use assign to change its owner."
        return super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        update(card, assignee_id=actor.name)
        record(card, actor, "assigned", assignee=actor.name)


class Assign(CardCommand):
    """Give a card in triage to a profile. It stays in triage until it is promoted or started."""

    verb = "assign"
    button = "Assign"
    statuses = frozenset({Status.TRIAGE})

    to: NewOwner
    input: NewInput = None

    def apply(self, card: Card, actor: Actor) -> None:
        contracts.hand_over(card, self.to, self.input)
        update(card, assignee=find_owner(self.to), held_by_person=False, resume=Resume.WORK)
        record(card, actor, "assigned", assignee=self.to)


class Start(CardCommand):
    """Work on a card yourself. The dispatcher leaves it alone while you hold it.

    If the card was in rework, its follow-up is discarded, as you now work in that workspace.
    """

    verb = "start"
    button = "Start myself"
    statuses = frozenset({Status.TRIAGE})

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.status == Status.TRIAGE and card.assignee_id not in (None, actor.name):
            return f"{card.assignee_id} owns {card.id}. Assign it to yourself first, or promote it."
        return super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        for follow_up in card.follow_ups.filter(status__in=UNFINISHED):
            discard(follow_up, actor)
            update(card, feedback=follow_up.feedback)
        move(card, Status.WITH_HUMAN, actor, "started", assignee_id=actor.name, held_by_person=True, resume=Resume.WORK)


class Promote(CardCommand):
    """Queue a card for its agent. The dispatcher starts it once its parents are done."""

    verb = "promote"
    button = "Promote"
    statuses = frozenset({Status.TRIAGE})

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if objection := super().objection(card, actor):
            return objection
        if card.assignee is None:
            return f"{card.id} has no assignee, so there is no agent to run it. Assign it first."
        if not card.assignee.engine:
            return f"{card.assignee_id} has no engine to run {card.id}. Assign it to an agent, or start it yourself."
        return None

    def apply(self, card: Card, actor: Actor) -> None:
        if card.resume == Resume.WORK and not card.reworks_id:
            contracts.check_input(card.board, card.assignee_id, card.input, card)
        queue(card, actor, "promoted", held_by_person=False, **FRESH_ATTEMPTS)
        reviews.offer_as_review(card)


class Park(CardCommand):
    """Return a card to triage. Its run is stopped, and so is the work under it."""

    verb = "park"
    button = "Park"
    statuses = UNFINISHED

    def apply(self, card: Card, actor: Actor) -> None:
        move(card, Status.TRIAGE, actor, "parked", held_by_person=False)
        halt_subcards(card, actor)


class Handoff(CardCommand):
    """Give owned work to another profile. Its run is stopped; it is queued for an agent, or in triage for a person."""

    verb = "handoff"
    statuses = UNFINISHED

    to: NewOwner
    input: NewInput = None

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.status in cls.statuses and card.assignee_id is None:
            return f"{card.id} has no owner to take it from. Use assign."
        return super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        find_owner(self.to)
        limits.require(limits.on_handoff(card), card)
        hand_off(card, actor, self.to, self.input)


def hand_off(card: Card, actor: Actor, to: str, new_input: dict[str, Any] | None = None) -> None:
    contracts.hand_over(card, to, new_input)
    says = {"assignee": to, "previous": card.assignee_id}
    update(card, assignee=find_owner(to), held_by_person=False, handoffs=card.handoffs + 1, resume=Resume.WORK)
    if not (card.assignee and card.assignee.engine):
        update(card, lane=Lane.FOUNDERS)  # A person could do nothing with it in a read-only lane.
    queue(card, actor, "handed_off", says=says, **FRESH_ATTEMPTS)
    reviews.offer_as_review(card)

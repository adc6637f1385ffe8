"""Hermes's `swarm`, `specify` and `decompose`, on plans."""

from typing import Annotated, ClassVar

from kanban.actor import Actor
from kanban.errors import UsageError
from kanban.flow import fields, plans
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, Name
from kanban.models import Card, Plan, Status
from kanban.queries.lookup import find_board, find_card


class Swarm(Command):
    """Make workers' cards side by side, a verifier's that waits for them all, and a synthesizer's after that."""

    group = "kanban"
    verb = "swarm"

    goal: Annotated[fields.FilledText, Arg("What is wanted. Every card gets it.", positional=True)]
    workers: Annotated[fields.Lines, Arg("One worker's card.", "worker", "PROFILE:TITLE[:SKILL,SKILL]")]
    verifier: Annotated[Name, Arg("Who checks the workers.", metavar="PROFILE")]
    synthesizer: Annotated[Name, Arg("Who writes the result.", metavar="PROFILE")]
    board: BoardSlug = None
    tenant: Annotated[Name | None, Arg("The tenant who can follow the cards.")] = None
    priority: Annotated[fields.Priority, Arg("A higher number runs first.", metavar="N")] = 0
    idempotency_key: Annotated[fields.Line, Arg("A swarm that has this key is returned instead.", metavar="KEY")] = ""

    def run(self, actor: Actor) -> Reply:
        roles = [*(f"worker={each}" for each in self.workers), f"verifier={self.verifier}"]
        values = self.model_dump(include={"goal", "board", "tenant", "priority", "idempotency_key"})
        values |= {"template": "swarm", "accept": True, "roles": [*roles, f"synthesizer={self.synthesizer}"]}
        plan = Plan.objects.get(id=plans.ProposeTemplate.from_values(values).run(actor).data["plan_id"])
        if not {"verifier", "synthesizer"} <= plan.made.keys():
            raise UsageError(f"{plan.id} has that key, and is not a swarm that was made. Choose another key.")
        numbered = {int(key.removeprefix("worker-")): each for key, each in plan.made.items() if "worker-" in key}
        workers = [numbered[number] for number in sorted(numbered)]
        verifier, synthesizer = plan.made["verifier"], plan.made["synthesizer"]
        return Reply(
            f"Workers: {', '.join(workers)}\nVerifier: {verifier}\nSynthesizer: {synthesizer}",
            {"root_id": None, "worker_ids": workers, "verifier_id": verifier, "synthesizer_id": synthesizer}
            | {"plan_id": plan.id},
        )


class AskForPlans(Command):
    group = "kanban"
    asks: ClassVar[type[plans.AskForPlan]]

    task_id: Annotated[fields.CardId | None, Arg("The card.", "id", "ID", positional=True, picks="card")] = None
    every: Annotated[bool, Arg("Each card in triage that has no open plan.", "all")] = False
    board: BoardSlug = None
    tenant: Annotated[Name | None, Arg("With --all, only this tenant's.")] = None
    planner: Annotated[Name | None, Arg("The agent that plans. By default the orchestrator.", metavar="PROFILE")] = None

    def run(self, actor: Actor) -> Reply:
        cards = self._cards(actor)
        replies = [self.asks(task_id=card.id, planner=self.planner).run(actor) for card in cards]
        # Nothing is known of the plan yet, so these say what has changed: nothing.
        unchanged = {"ok": True, "new_title": None, "fanout": False, "child_ids": None}
        listed = [
            {"task_id": card.id, **unchanged, "reason": reply.text, "plan_id": reply.data["plan_id"]}
            for card, reply in zip(cards, replies, strict=True)
        ]
        return Reply("\n".join(reply.text for reply in replies) or "No card in triage needs a plan.", listed)

    def _cards(self, actor: Actor) -> list[Card]:
        if bool(self.task_id) == self.every:
            raise UsageError("Name one card, or give --all.")
        if self.task_id:
            if self.tenant:
                raise UsageError("--tenant narrows --all. Leave it out for one card.")
            return [find_card(self.task_id, actor)]
        cards = find_board(self.board, actor).cards.filter(status=Status.TRIAGE).order_by("-priority", "created_at")
        cards = cards.filter(tenant=self.tenant) if self.tenant else cards
        return [card for card in cards if self.asks.objection(card, actor) is None]


class Specify(AskForPlans):
    """Have an agent propose a fuller title and body for cards in triage. Nothing changes until you accept a plan."""

    verb = "specify"
    asks = plans.Specify


class Decompose(AskForPlans):
    """Have an agent propose a graph of cards for cards in triage. Nothing changes until you accept a plan."""

    verb = "decompose"
    asks = plans.Decompose

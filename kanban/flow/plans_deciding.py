"""Reading a plan, editing it, and deciding on it."""

from typing import Annotated, Any

from kanban.actor import Actor
from kanban.conversations import confirming
from kanban.conversations.ticket import SOURCE as CHAT
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import Command, Reply
from kanban.flow.creating import check_workspace_exists
from kanban.flow.fields import Arg, Line, Name, Text
from kanban.flow.plans import WithDocument, accepted
from kanban.models import Plan
from kanban.organization import tickets
from kanban.plans import accepting, proposing, queries
from kanban.plans.document import ORIGINAL, Document
from kanban.queries.lookup import find_board

PlanId = Annotated[Name, Arg("The plan, or the card that it is for.", positional=True)]


class ListPlans(Command):
    """List the plans that wait for a decision or are being drafted."""

    verb = "plans"
    writes = False

    board: Annotated[Name | None, Arg("Only this board's.", picks="board")] = None
    all: Annotated[bool, Arg("Include those that were decided, withdrawn or failed.")] = False

    def run(self, actor: Actor) -> Reply:
        plans = Plan.objects.order_by("created_at") if self.all else queries.open_plans()
        plans = plans.filter(board=find_board(self.board, actor)) if self.board else plans
        rows = [
            f"{each.id}  {each.state:<9}  revision {each.revision}  {each.board_id}  {each.title}" for each in plans
        ]
        return Reply("\n".join(rows) or "No plan is waiting.", [*map(queries.plan_data, plans)])


class ShowPlan(Command):
    """Show a plan: its cards, their owners, and what each waits for."""

    verb = "show-plan"
    writes = False

    plan: PlanId
    revision: Annotated[fields.PositiveCount | None, Arg("An earlier revision.", metavar="N")] = None
    yaml: Annotated[bool, Arg("Print only its document, which edit-plan takes back.")] = False

    def run(self, actor: Actor) -> Reply:
        plan = queries.find_plan(self.plan)
        document, number = queries.document_of(plan, self.revision), self.revision or plan.revision
        data = queries.plan_data(plan) | {"revision": number, "document": document.stored()}
        if self.yaml:
            from kanban.parsing import yaml_text  # Slow to import.

            return Reply(yaml_text.dump(document.stored()).removesuffix("\n"), data)
        return Reply("\n".join(queries.plan_page(plan, document, number)), data)


class EditPlan(WithDocument):
    """Replace a waiting plan's document, which makes its next revision."""

    verb = "edit-plan"

    plan: PlanId
    revision: fields.Revision

    def run(self, actor: Actor) -> Reply:
        plan = queries.find_plan(self.plan)
        proposing.require_current(plan, self.revision)
        return _revised(plan, actor, self._read)


class OnPlannedCard(Command):
    plan: PlanId
    key: Annotated[Name, Arg("The card's short name in the plan.", positional=True)]
    revision: fields.Revision

    def run(self, actor: Actor) -> Reply:
        plan = queries.find_plan(self.plan)
        document = proposing.require_current(plan, self.revision).document
        return _revised(plan, actor, Document.of(self.changed(document, document.get("cards", []))))

    def changed(self, document: dict[str, Any], cards: list[dict[str, Any]]) -> dict[str, Any]:
        raise NotImplementedError

    def find(self, cards: list[dict[str, Any]]) -> dict[str, Any]:
        if card := next((each for each in cards if each["key"] == self.key), None):
            return card
        keys = ", ".join(each["key"] for each in cards) or "none"
        raise NotFoundError(f"The plan has no card {self.key}. Its keys are: {keys}.")


class PlannedCardFields(OnPlannedCard):
    title: Annotated[Line | None, Arg("What is to be done.")] = None
    body: Annotated[Text | None, Arg("The details, in Markdown.", multiline=True)] = None
    assignee: Annotated[
        fields.NameOrEmpty | None, Arg("The profile that owns it.", metavar="PROFILE", picks="profile")
    ] = None
    parents: Annotated[
        list[fields.NameOrEmpty] | None, Arg("The key or id of a card that must be done first.", "parent", "KEY")
    ] = None
    workspace: Annotated[Line | None, Arg("scratch, worktree, worktree:REPO or dir:PATH.")] = None
    priority: Annotated[Line | None, Arg("A higher number runs first.", metavar="N")] = None
    input: Annotated[Text | None, Arg("Structured input, as its owner's contract asks.", metavar="JSON")] = None

    def inspect(self, actor: Actor) -> None:
        if self.workspace:
            check_workspace_exists(Document.of([{"title": "-", "workspace": self.workspace}]).cards[0].workspace)

    @property
    def given(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"by", "plan", "key", "revision"}, exclude_none=True)
        return given | ({"parents": [*filter(None, self.parents)]} if self.parents is not None else {})


class AddPlanCard(PlannedCardFields):
    """Add a card to a waiting plan, which makes its next revision."""

    verb = "add-plan-card"

    def changed(self, document: dict[str, Any], cards: list[dict[str, Any]]) -> dict[str, Any]:
        return document | {"cards": [*cards, {"key": self.key, **self.given}]}


class EditPlanCard(PlannedCardFields):
    """Change one card of a waiting plan, which makes its next revision. An empty value clears a field."""

    verb = "edit-plan-card"

    def changed(self, document: dict[str, Any], cards: list[dict[str, Any]]) -> dict[str, Any]:
        if not self.given:
            raise UsageError("Say what to change, with a flag such as --title or --assignee.")
        self.find(cards).update(self.given)
        return document


class RemovePlanCard(OnPlannedCard):
    """Take a card out of a waiting plan. The cards that waited for it then wait for its parents."""

    verb = "remove-plan-card"

    def changed(self, document: dict[str, Any], cards: list[dict[str, Any]]) -> dict[str, Any]:
        removed = self.find(cards)
        for card in cards:
            if self.key in (parents := card.get("parents", [])):
                joined = dict.fromkeys([*parents, *removed.get("parents", [])])
                card["parents"] = [name for name in joined if name != self.key]
        return document | {"cards": [card for card in cards if card is not removed]}


class EditPlanOriginal(Command):
    """Change what a waiting plan does to the card that it is for. An empty value leaves that field as it is."""

    verb = "edit-plan-original"

    plan: PlanId
    revision: fields.Revision
    title: Annotated[Line | None, Arg("Its new title.")] = None
    body: Annotated[Text | None, Arg("Its new body, in Markdown.", multiline=True)] = None
    assignee: Annotated[fields.NameOrEmpty | None, Arg("Its new owner.", metavar="PROFILE", picks="profile")] = None

    def run(self, actor: Actor) -> Reply:
        plan = queries.find_plan(self.plan)
        document = proposing.require_current(plan, self.revision).document
        given = self.model_dump(include={"title", "body", "assignee"}, exclude_none=True)
        return _revised(plan, actor, Document.of(document | {ORIGINAL: document.get(ORIGINAL, {}) | given}))


def _revised(plan: Plan, actor: Actor, document: Document) -> Reply:
    proposing.revise(plan, actor, document)
    return Reply(f"{plan.id} is now at revision {plan.revision}.", queries.plan_data(plan))


class AcceptPlan(Command):
    """Make all of a plan's cards, or none. Agents start on them at once, and the original waits for them."""

    verb = "accept-plan"

    plan: PlanId
    revision: fields.Revision

    def run(self, actor: Actor) -> Reply:
        plan = queries.find_plan(self.plan)
        if plan.id != self.plan and plan.card and plan.card.plans.filter(revision__gt=0).count() > 1:
            # The revision that was read might be another plan's.
            raise RefusalError(
                f"{self.plan} has had several plans. Name the one that you read; the newest is {plan.id}."
            )
        if plan.source == CHAT:
            return confirming.confirm(plan, self.revision, actor)
        accepting.accept(plan, self.revision, actor)
        return accepted(plan)


class RejectPlan(Command):
    """Turn a plan down. No card is made or changed, and a run that is drafting it is stopped.

    An orchestrator's plan goes back to it with the reason, and its next plan waits for approval too.
    """

    verb = "reject-plan"

    plan: PlanId
    reason: Annotated[Text, Arg("Why. The agent that plans its card next gets this.", multiline=True)] = ""

    def run(self, actor: Actor) -> Reply:
        plan = queries.find_plan(self.plan)
        if not plan.is_open:
            raise RefusalError(f"{plan.id} is already {plan.state}. There is nothing left to reject.")
        returned = f" {plan.planner} plans {plan.card_id} again." * tickets.reject(plan, actor, self.reason)
        return Reply(f"Rejected {plan.id}.{returned}", queries.plan_data(plan))

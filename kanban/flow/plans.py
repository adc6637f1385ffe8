"""Proposing a plan: from a document, from a template, or by asking an agent."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, PrivateAttr, WithJsonSchema

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import CardCommand, Command, Reply, standing
from kanban.flow.creating import check_workspace_exists
from kanban.flow.fields import Arg, BoardSlug, Name
from kanban.lifecycle.results import record_result
from kanban.models import Board, Card, Plan, PlanState, Result, Run, Status, WorkspaceKind
from kanban.organization import orchestration
from kanban.plans import accepting, drafting, proposing
from kanban.plans.document import MAX_BYTES, TOOL_SCHEMA, Document, read
from kanban.plans.queries import plan_data
from kanban.plans.templates import TEMPLATES, Role, template_named
from kanban.queries.lookup import find_board, find_card

_FOUNDERS: dict[str, Any] = {"founders_only": True}

# Text from a command line or a form, and an object from a tool. It is read in `inspect`, which names its faults.
Written = Annotated[Any, PlainValidator(lambda value: value), WithJsonSchema(TOOL_SCHEMA)]


class WithDocument(Command):
    document: Annotated[Written, Arg("The plan, as JSON or YAML.", metavar="TEXT", multiline=True)] = None
    file: Annotated[
        fields.AbsolutePath | None, Arg("Or a file that holds it.", metavar="PATH", in_form=False, **_FOUNDERS)
    ] = None

    _read: Document = PrivateAttr()

    def inspect(self, actor: Actor) -> None:
        if (self.document is None) == (self.file is None):
            raise UsageError("Give the plan once, with --document or with --file.")
        given = _contents(Path(self.file), actor) if self.file else self.document
        self._read = read(given) if isinstance(given, str | bytes) else Document.of(given)
        if not actor.run:
            for card in self._read.cards:
                check_workspace_exists(card.workspace)


def _contents(path: Path, actor: Actor) -> bytes:
    if actor.role != "owner":
        raise ForbiddenError("--file works only on the cockpit's own machine. Give the text with --document.")
    if not path.is_file():
        raise RefusalError(f"There is no file {path}. Give the path of a JSON or YAML file.")
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RefusalError(f"{path} cannot be read: {error.strerror}. Mend that, and try again.") from None


class Proposal(Command):
    """Where a founder's plan goes."""

    board: BoardSlug = None
    card: Annotated[
        fields.CardId | None, Arg("A card in triage that then waits for them.", metavar="ID", picks="card", **_FOUNDERS)
    ] = None
    tenant: Annotated[Name | None, Arg("The tenant who can follow the cards.", picks="tenant", **_FOUNDERS)] = None
    accept: Annotated[bool, Arg("Apply it at once, with no preview.", in_form=False, **_FOUNDERS)] = False
    idempotency_key: Annotated[
        fields.Line,
        Arg("If a waiting or accepted plan has this key, it is returned.", metavar="KEY", in_form=False, **_FOUNDERS),
    ] = ""

    def place(self, actor: Actor) -> tuple[Board, Card | None]:
        if self.card is None:
            return find_board(self.board, actor), None
        card = find_card(self.card, actor)
        if self.tenant not in (None, card.tenant_id):
            raise UsageError(f"The new cards take the tenant of {card.id}. Leave --tenant out.")
        return card.board, card

    def propose(self, actor: Actor, document: Document, source: str) -> Reply:
        board, card = self.place(actor)
        standing = board.plans.filter(state__in=(PlanState.WAITING, PlanState.ACCEPTED))
        if self.idempotency_key and (plan := standing.filter(idempotency_key=self.idempotency_key).first()):
            return Reply(f"{plan.id} already exists, and is {plan.state}.", plan_data(plan))
        facts = {"source": source, "tenant": self.tenant or "", "idempotency_key": self.idempotency_key}
        plan = proposing.propose(actor, board, card, document, **facts)
        if self.accept:
            accepting.accept(plan, plan.revision, actor)
            return accepted(plan)
        return Reply(f"Proposed {plan.id}. No card is made until you accept it. {_how_to_see(plan)}", plan_data(plan))


def accepted(plan: Plan) -> Reply:
    made = ", ".join(f"{card_id} ({key})" for key, card_id in plan.made.items())
    said = [f"Accepted {plan.id}.", *([f"It made {made}."] if made else [])]
    if card := plan.card:
        said.append(standing(card).text)
    return Reply(" ".join(said), plan_data(plan))


def _how_to_see(plan: Plan) -> str:
    return f"`cockpit flow show-plan {plan.id}` shows it."


class ProposePlan(Proposal, WithDocument):
    """Propose a graph of cards. None is made until a founder accepts the plan.

    A plan with an unknown profile or a cycle is refused whole. A run proposes once, for its own card. The plan
    of a ticket's orchestrator needs no founder if it says so with --approval, unless a founder requires that.
    """

    verb = "propose-plan"

    approval: Annotated[
        Literal["needed", "not-needed"] | None,
        Arg("From a ticket's orchestrator: whether a founder must approve the plan.", in_form=False),
    ] = None
    why: Annotated[fields.Text, Arg("The reason for that decision. The founders read it.", in_form=False)] = ""

    def run(self, actor: Actor) -> Reply:
        if actor.run:
            return self._draft(actor.run, actor) if actor.run.plan_id else self._orchestrate(actor.run, actor)
        if self.approval or self.why:
            raise UsageError("--approval and --why are an orchestrator's. Leave them out, or use --accept.")
        return self.propose(actor, self._read, "document")

    def _orchestrate(self, run: Run, actor: Actor) -> Reply:
        find_board(self.board, actor)
        if not (self.approval and self.why.strip()):
            raise UsageError(
                "Say whether a founder must approve the plan: give `approval` (needed or not-needed) and `why`."
            )
        held = orchestration.propose(run, actor, self._read, asks_approval=self.approval == "needed", why=self.why)
        fate = f"It waits for a founder's approval. {held}" if held else "It starts when you exit."
        data = {"task_id": run.card_id, "run_id": run.id, "result": Result.WAITING, "waits_for_approval": bool(held)}
        return Reply(f"Recorded your plan. {fate} Finish now.", data)

    def _draft(self, run: Run, actor: Actor) -> Reply:
        plan = find_board(self.board, actor).plans.get(id=run.plan_id or "")
        if plan.revision:
            raise RefusalError("This run has already proposed its plan, and the first one stands. Exit now.")
        proposing.add_revision(plan, actor, self._read)
        record_result(run.own_card, actor, Result.COMPLETED, self._read.summary or f"Proposed {plan.id}.")
        data = {"plan_id": plan.id, "task_id": run.card_id, "run_id": run.id, "result": Result.COMPLETED}
        return Reply(f"Recorded {plan.id}. Finish now; the founders get it when you exit.", data)


class ProposeTemplate(Proposal):
    """Propose the cards of a graph template for a goal. None is made until you accept the plan."""

    verb = "propose-template"

    template: Annotated[Name, Arg(f"One of: {', '.join(TEMPLATES)}.", positional=True)]
    goal: Annotated[fields.FilledText, Arg("What is wanted. Every card gets it.", positional=True, multiline=True)]
    roles: Annotated[
        fields.Lines, Arg("Who does a step, as STEP=PROFILE[:TITLE[:SKILL,SKILL]].", "role", "STEP=PROFILE")
    ] = []
    workspace: Annotated[fields.Workspace | None, Arg("scratch, worktree, worktree:REPO or dir:PATH.")] = None
    priority: Annotated[fields.Priority, Arg("Added to that of each step.", metavar="N")] = 0

    def inspect(self, actor: Actor) -> None:
        check_workspace_exists(self.workspace)

    def run(self, actor: Actor) -> Reply:
        template, (board, card) = template_named(self.template), self.place(actor)
        in_folder = (card.workspace_kind if card else board.default_workspace).startswith(WorkspaceKind.DIR)
        for_code = "worktree" if template.writes_code and board.repository and not in_folder else None
        roles = map(Role.read, self.roles)
        document = template.fill(self.goal, roles, workspace=self.workspace or for_code, priority=self.priority)
        return self.propose(actor, document, f"template {template.name}")


class ListTemplates(Command):
    """List the graph templates, with their steps and who does each by default."""

    verb = "templates"
    writes = False

    def run(self, actor: Actor) -> Reply:
        lines, data = [], []
        for template in TEMPLATES.values():
            steps = [
                {"name": step.name, "profile": step.profile or None, "after": list(step.after), "many": step.many}
                for step in template.steps
            ]
            data.append({"name": template.name, "about": template.about, "steps": steps})
            lines.append(f"{template.name}: {template.about}")
            lines += [
                f"  --role {step.name}={step.profile or 'PROFILE'}{' (one or more)' * step.many}"
                for step in template.steps
            ]
        return Reply("\n".join(lines), data)


class AskForPlan(CardCommand):
    statuses = frozenset({Status.TRIAGE})

    planner: Annotated[
        Name | None,
        Arg(
            "The agent that plans. By default the orchestrator, or else the card's owner.",
            metavar="PROFILE",
            picks="profile",
        ),
    ] = None
    note: Annotated[fields.Text, Arg("What the planner should bear in mind.", multiline=True)] = ""

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        return super().objection(card, actor) or proposing.objection_to_planning(card)

    def apply(self, card: Card, actor: Actor) -> Reply:
        plan = drafting.request(card, actor, self.verb, self.planner, self.note)
        text = (
            f"{plan.planner} will draft {plan.id}. {card.id} stays in triage until you accept it. {_how_to_see(plan)}"
        )
        return Reply(text, plan_data(plan))


class Specify(AskForPlan):
    """Have an agent propose a fuller title and body for a card in triage. Nothing changes until you accept the plan."""

    verb = "specify"
    button = "Specify"


class Decompose(AskForPlan):
    """Have an agent propose a graph of cards for a card in triage. Nothing changes until you accept the plan."""

    verb = "decompose"
    button = "Decompose"

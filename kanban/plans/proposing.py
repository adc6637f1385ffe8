"""Proposing and revising a plan. Every revision has been checked against the board."""

from typing import Any

from kanban.actor import Actor
from kanban.conversations.ticket import SOURCE as CHAT
from kanban.errors import ForbiddenError, NotFoundError, RefusalError
from kanban.flow.fields import MAX_ITEMS
from kanban.lifecycle import gates
from kanban.lifecycle.events import update
from kanban.lifecycle.graph import path_between, unfinished_parents
from kanban.models import Board, Card, Lane, Plan, PlanRevision, PlanState, Status, WorkspaceKind
from kanban.models.card import UNFINISHED, in_words
from kanban.models.plan import OPEN_STATES, ORCHESTRATED, new_plan_id
from kanban.organization import contracts, routes
from kanban.organization.roles import role_on
from kanban.plans.document import Document, PlannedCard, is_card_id
from kanban.plans.ending import tell
from kanban.queries.lookup import find_card, require_in_use
from kanban.redaction import masker, redact_row
from profiles.models import Profile
from profiles.secrets import digest

NEVER_PICKED = "default"


def objection_to_planning(card: Card) -> str | None:
    if card.status != Status.TRIAGE:
        return f"{card.id} is {in_words(card.status)}, and only a card in triage is planned. Park it first."
    if served := card.reviews_id or card.reworks_id:
        return f"{card.id} is a step in the review of {served}. Plan that card instead."
    if card.lane != Lane.FOUNDERS:
        return f"{card.id} was handed out, in lane h. Plan the card above it instead."
    if plan := card.plans.filter(state__in=OPEN_STATES).first():
        return f"{card.id} already has the plan {plan.id}, which is {plan.state}. Accept or reject that first."
    return None


def open_plan(actor: Actor, board: Board, card: Card | None, **fields: Any) -> Plan:
    # An orchestrator plans in its ticket's own run.
    if card and fields["source"] != ORCHESTRATED and (objection := objection_to_planning(card)):
        raise RefusalError(objection)
    plan = Plan(board=board, card=card, created_by=actor.name, **fields)
    while Plan.objects.filter(id=plan.id).exists():
        plan.id = new_plan_id()
    plan.save(force_insert=True)
    return plan


def propose(actor: Actor, board: Board, card: Card | None, document: Document, **fields: Any) -> Plan:
    """A plan that waits for a founder. `fields` are further fields of the plan, with its `source`."""
    title = card.title if card else masker().text(next((each.title for each in document.cards), ""))
    plan = open_plan(actor, board, card, title=title, state=PlanState.WAITING, **fields)
    add_revision(plan, actor, document)
    tell(plan, actor, "plan_proposed")
    return plan


def revise(plan: Plan, actor: Actor, document: Document) -> None:
    add_revision(plan, actor, document)
    tell(plan, actor, "plan_edited", revision=plan.revision)


def add_revision(plan: Plan, actor: Actor, document: Document) -> None:
    check(plan, actor, document)
    if plan.card and not plan.revision and plan.source != ORCHESTRATED:
        document = _after_parents_of(plan.card, document)
    stored = _masked(document)
    store_revision(plan, actor, stored, basis_of(plan, document), stored.get("title") or plan.title)


def store_revision(plan: Plan, actor: Actor, document: dict[str, Any], basis: str, title: str) -> None:
    update(plan, revision=plan.revision + 1, title=title)
    PlanRevision.objects.create(plan=plan, number=plan.revision, document=document, basis=basis, author=actor.name)


def _masked(document: Document) -> dict[str, Any]:
    """A plan that came as a file has not been through the masking of arguments."""
    stored, using = document.stored(), masker()
    stored = redact_row(stored, using) | {"cards": [redact_row(card, using) for card in stored.get("cards", [])]}
    if "original" in stored:
        stored["original"] = redact_row(stored["original"], using)
    return {name: value for name, value in stored.items() if value != []}


def _after_parents_of(original: Card, document: Document) -> Document:
    """The parts of a card wait for what it waits for. It is written into the plan, where a founder can take it out."""
    held_by = [parent.id for parent in unfinished_parents(original) if not parent.cancelled]
    cards = [
        card.model_copy(update={"parents": [*dict.fromkeys([*card.parents, *held_by])]})
        if all(map(is_card_id, card.parents))
        else card
        for card in document.cards
    ]
    if any(len(card.parents) > MAX_ITEMS for card in cards):
        raise RefusalError(
            f"{original.id} waits for {len(held_by):,} cards, and so would the plan's, whose limit is {MAX_ITEMS}. "
            "Plan it when more of them are done, or unlink some."
        )
    return Document.of(document.model_copy(update={"cards": cards}).stored())


def require_current(plan: Plan, revision: int) -> PlanRevision:
    """The revision that the founder saw, if that is still the one to decide on."""
    if plan.state in (PlanState.QUEUED, PlanState.DRAFTING):
        raise RefusalError(f"{plan.planner} has not finished {plan.id}. Wait for it, or reject the plan.")
    if plan.state != PlanState.WAITING:
        raise RefusalError(f"{plan.id} is already {plan.state}. Propose a new plan for any further cards.")
    newest = plan.revisions.get(number=plan.revision)
    if revision != newest.number:
        raise RefusalError(
            f"{plan.id} is at revision {newest.number}, by {newest.author}, and not {revision}. "
            f"Read it with `cockpit flow show-plan {plan.id}`, and name that revision."
        )
    return newest


def basis_of(plan: Plan, document: Document) -> str:
    """A digest of the present values of what the plan would replace in its original."""
    if plan.card is None or document.original is None:
        return ""
    present = {"title": plan.card.title, "body": plan.card.body, "assignee": plan.card.assignee_id}
    return digest(repr([present[name] for name in document.original.model_dump(exclude_defaults=True)]))


def check(plan: Plan, actor: Actor, document: Document) -> None:
    """Raises a refusal unless the whole plan could be applied now."""
    if document.ticket or plan.source == CHAT:
        raise RefusalError("A `ticket` is drafted only in a chat. Change its draft with `cockpit flow edit-draft`.")
    require_in_use(plan.board)
    if document.original and plan.card is None:
        raise RefusalError("The plan has an `original`, but is for no card. Leave that out, or give --card.")
    rewrites = document.original and document.original.model_dump(exclude_defaults=True)
    if not (document.cards or document.cancels or rewrites):
        raise RefusalError("The plan would change nothing. Give it at least one card, or reject it.")
    if actor.run:
        _check_agents_choices(plan, document)
    _check_profiles(plan, document)
    if actor.run and plan.card and role_on(plan.board, actor.name):
        _check_routes(plan, actor, document)
    _check_cancels(plan, document)
    _check_contracts(plan, document)
    for card in document.cards:
        if workspace_of(card, plan) == WorkspaceKind.WORKTREE and not plan.board.repository:
            raise RefusalError(
                f"Card {card.key} asks for a worktree, and board {plan.board_id} has no repository. Use scratch."
            )
        for parent_id in filter(is_card_id, card.parents):
            _check_outside_parent(plan, card, find_card(parent_id, actor))


def workspace_of(card: PlannedCard, plan: Plan) -> str:
    """Its own, else the original's shared one, else the board's default."""
    if card.workspace not in (None, WorkspaceKind.WORKTREE):
        return str(card.workspace)
    original = plan.card
    if original and original.workspace_kind != WorkspaceKind.SCRATCH:  # noqa: SIM102
        if card.workspace in (None, original.workspace_kind):
            return original.workspace
    return card.workspace or plan.board.default_workspace


def owner_after(plan: Plan, document: Document) -> str | None:
    """Of the original."""
    named = document.original.assignee if document.original else None
    return named or (plan.card and plan.card.assignee_id) or plan.board.orchestrator_id


def owners(document: Document) -> list[str]:
    named = [*(card.assignee for card in document.cards), document.original and document.original.assignee]
    return [name for name in dict.fromkeys(named) if isinstance(name, str)]


def _check_profiles(plan: Plan, document: Document) -> None:
    known = list(Profile.objects.values_list("name", flat=True))
    if unknown := [name for name in owners(document) if name not in known]:
        offered = [name for name in known if name != NEVER_PICKED]
        starter = " Or make them with `cockpit profile starter --engine ENGINE`." * plan.source.startswith("template")
        raise NotFoundError(
            f"The plan names the unknown profile{'s' * (len(unknown) > 1)} {', '.join(unknown)}. "
            f"Choose from: {', '.join(offered[:30])}{', …' * (len(offered) > 30)}.{starter}"
        )


def _check_routes(plan: Plan, actor: Actor, document: Document) -> None:
    named = [card.assignee for card in document.cards]
    if document.original and document.original.assignee != actor.name:
        named.append(document.original.assignee)
    for taker in Profile.objects.filter(name__in=named).exclude(engine=""):
        routes.check_route(plan.board, actor, taker.name)


def _check_contracts(plan: Plan, document: Document) -> None:
    for card in document.cards:
        contracts.check_input(plan.board, card.assignee, card.input, label=f"Card {card.key}")
    if plan.card and (owner := owner_after(plan, document)) != plan.card.assignee_id:
        contracts.check_input(plan.board, owner, plan.card.input, plan.card, "The original")


def _check_cancels(plan: Plan, document: Document) -> None:
    if not document.cancels:
        return
    handed_out = {card.id for card in gates.handed_out(plan.card)} if plan.card else set()
    gone = set(Card.objects.filter(id__in=document.cancels, cancelled=True).values_list("id", flat=True))
    if stray := [name for name in document.cancels if name not in handed_out | gone]:
        raise RefusalError(f"The plan cancels {stray[0]}, which its card did not hand out. Leave that out.")
    waiting = Card.objects.filter(parent_links__parent__in=document.cancels, status__in=UNFINISHED)
    stranded = list(waiting.exclude(id__in=[*document.cancels, plan.card_id]).values_list("id", flat=True))
    stranded += [card.key for card in document.cards if set(card.parents) & set(document.cancels)]
    if stranded:
        raise RefusalError(
            f"{stranded[0]} waits for a card that the plan cancels, so it could never start. Drop it too."
        )


def _check_outside_parent(plan: Plan, card: PlannedCard, parent: Card) -> None:
    waits = f"Card {card.key} waits for {parent.id}"
    if parent.board_id != plan.board_id:
        raise RefusalError(f"{waits}, which is on board {parent.board_id}. Link cards of one board.")
    if parent.cancelled:
        raise RefusalError(f"{waits}, which was discarded, so it could never start. Remove that parent.")
    if plan.card_id and (chain := path_between(plan.card_id, parent.id)):
        cycle = " -> ".join([*chain, card.key, plan.card_id])
        raise RefusalError(f"The plan has a dependency cycle: {cycle}, as the original waits for every new card.")


def _check_agents_choices(plan: Plan, document: Document) -> None:
    if NEVER_PICKED in owners(document):
        raise ForbiddenError(f"Only a founder can give a card to {NEVER_PICKED}. Choose another profile.")
    if plan.source == "specify" and (document.cards or not (document.original and document.original.body)):
        raise RefusalError("A specification is a new body in `original`, and makes no cards. Propose only that.")
    for card in document.cards:
        if card.verify:
            raise ForbiddenError(f"Card {card.key}: only a founder can choose a verify command. Leave it out.")
        if card.workspace not in (None, WorkspaceKind.SCRATCH, WorkspaceKind.WORKTREE):
            raise ForbiddenError(f"Card {card.key}: only a founder can choose a path. Use scratch or worktree.")

"""Applying a plan. It happens in one command's transaction, so no card starts before the whole graph exists."""

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle import gates, reviews
from kanban.lifecycle.creation import create_card
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import add_link, path_between
from kanban.lifecycle.moves import FRESH_ATTEMPTS, queue
from kanban.models import Card, Lane, Layer, Link, Plan, PlanState, Resume
from kanban.models.card import UNFINISHED, split_workspace
from kanban.models.plan import ORCHESTRATED
from kanban.organization import tickets
from kanban.organization.roles import role_on
from kanban.plans.document import Document, Rewrite, is_card_id
from kanban.plans.ending import tell
from kanban.plans.proposing import basis_of, check, owner_after, require_current, workspace_of
from kanban.queries.lookup import find_card, find_owner, tenant_named

_STORED_AS_PLANNED = {"title", "body", "wanted", "context", "input", "skills", "locks", "verify", "max_runtime"}


def accept(plan: Plan, revision: int, actor: Actor) -> None:
    shown = require_current(plan, revision)
    document = Document.of(shown.document)
    # Profiles and cards may have gone since it was proposed.
    check(plan, actor, document)
    if shown.basis != basis_of(plan, document):
        raise RefusalError(
            f"{plan.card_id} was changed after revision {revision}, which would overwrite that. "
            f"Compare them and save the plan again, with `cockpit flow edit-plan-original {plan.id} "
            f"--revision {revision}` or the Edit button, or reject it."
        )
    for card in Card.objects.filter(id__in=document.cancels, status__in=UNFINISHED).order_by("created_at"):
        discard(card, actor)
    made = _make_cards(plan, document, actor)
    update(plan, state=PlanState.ACCEPTED, closed_by=actor.name, made={key: card.id for key, card in made.items()})
    tell(plan, actor, "plan_accepted", revision=revision, cards=list(plan.made.values()))
    if plan.card:
        Link.objects.bulk_create(Link(parent=card, child=plan.card) for card in made.values())
        # A ticket that was steered stopped waiting for the cards of its earlier plans.
        for earlier in gates.handed_out(plan.card) if plan.source == ORCHESTRATED else []:
            if not path_between(plan.card.id, earlier.id):
                add_link(earlier, plan.card)
        _rewrite(plan, plan.card, document.original or Rewrite(), actor)
        _give_the_go(plan, plan.card, document, actor)


def _make_cards(plan: Plan, document: Document, actor: Actor) -> dict[str, Card]:
    original = plan.card
    tenant = original.tenant if original else tenant_named(plan.tenant) if plan.tenant else None
    role = role_on(plan.board, owner_after(plan, document))
    for_a_ticket = original is not None and role is not None and role.layer == Layer.ORCHESTRATOR
    if original and for_a_ticket and not original.reworks_id:
        tickets.give_worktree(original)
    owners = {name: find_owner(name) for name in dict.fromkeys(card.assignee for card in document.cards) if name}
    made: dict[str, Card] = {}
    for card in document.in_order():
        names = dict.fromkeys(card.parents)
        stored = card.model_dump(include=_STORED_AS_PLANNED)
        assignee = owners.get(card.assignee or "")
        stored.update(split_workspace(workspace_of(card, plan)))
        made[card.key] = create_card(
            actor,
            board=plan.board,
            under=original,
            tenant=tenant,
            title_shared=not plan.planner,
            made_by=actor.run,
            lane=Lane.HANDED_OUT if for_a_ticket and assignee and assignee.engine else Lane.FOUNDERS,
            assignee=assignee,
            parents=[find_card(name, actor) if is_card_id(name) else made[name] for name in names],
            priority=card.priority if card.priority is not None else original.priority if original else 0,
            **stored,
        )
        reviews.offer_as_review(made[card.key])
    return made


def _rewrite(plan: Plan, card: Card, rewrite: Rewrite, actor: Actor) -> None:
    given = rewrite.model_dump(include={"title", "body"}, exclude_defaults=True)
    changes = {name: value for name, value in given.items() if value != getattr(card, name)}
    if not changes:
        return
    # The founder's own words stay in the history.
    record(card, actor, "edited", fields=sorted(changes), previous={name: getattr(card, name) for name in changes})
    update(card, **changes, title_shared=card.title_shared and not (plan.planner and "title" in changes))


def _give_the_go(plan: Plan, card: Card, document: Document, actor: Actor) -> None:
    owner = owner_after(plan, document)
    if owner and owner != card.assignee_id:
        update(card, assignee=find_owner(owner))
        record(card, actor, "assigned", assignee=owner)
    kind, says = ("decomposed", {"parents": list(plan.made.values())}) if plan.made else ("specified", {})
    queue(card, actor, kind, says=says, held_by_person=False, resume=Resume.WORK, **FRESH_ATTEMPTS)

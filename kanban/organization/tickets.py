"""A ticket: the `q` card that an organization's root orchestrator owns, with all that is handed out under it."""

from django.db.models import Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet, TextField

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle import gates, reviews
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import FRESH_ATTEMPTS, queue, reconsider
from kanban.models import Card, Comment, Landing, Lane, Link, Plan, PlanState, Resume, Status, WorkspaceKind
from kanban.models.card import UNFINISHED, in_words
from kanban.models.organization import Layer
from kanban.models.plan import ORCHESTRATED
from kanban.organization.roles import role_on
from kanban.plans import ending
from kanban.prepared import prepared

PLANNED = "plan"  # The kind of wait of a run that has proposed a plan, which is then in its metadata.
_OUTER_ANCESTRY = ExpressionWrapper(OuterRef("ancestry"), TextField())

_plans = prepared(
    lambda ticket: Plan.objects.filter(card__in=Card.objects.filter(Q(id=ticket) | Q(reworks=ticket))).order_by(
        "-created_at"
    )
)


def ticket_of(card: Card) -> Card:
    """The `q` card that an `h` card, a review or a follow-up serves. Any other card is its own."""
    return way_up(card)[-1]


def way_up(card: Card) -> list[Card]:
    """From the card to its ticket, each serving the next."""
    way = [card]
    # A reviewer may be reviewing a card that it handed out itself.
    while (above := card.reviews or card.reworks or (card.lane == Lane.HANDED_OUT and card.under)) and above not in way:
        way.append(card := above)
    return way


def work_under(card: Card) -> QuerySet[Card]:
    """All that was handed out for it. What lies under a card that an agent left for a founder is that card's."""
    work = card.descendants.filter(lane=Lane.HANDED_OUT)
    apart = card.descendants.filter(lane=Lane.FOUNDERS, reworks=None)
    return work.exclude(Exists(apart.alias(path=_OUTER_ANCESTRY).filter(path__contains=F("id"))))


def discarded_but_merged(ticket: Card) -> list[Card]:
    """Discarding a card does not take its work out of the ticket's branch."""
    return list(work_under(ticket).filter(cancelled=True).exclude(merged_commit="").order_by("created_at"))


def keep_for_a_founder(card: Card) -> None:
    """With all its cards discarded it gathers nothing. What they had merged must still reach a founder's review."""
    if card.lane == Lane.FOUNDERS and not card.gathers and discarded_but_merged(card):
        update(card, gathers=True)


def is_ticket(card: Card) -> bool:
    """A ticket's follow-up is one too."""
    role = role_on(card.board, card.assignee_id) if card.lane == Lane.FOUNDERS and not card.reviews_id else None
    return role is not None and role.layer == Layer.ORCHESTRATOR


def give_worktree(ticket: Card) -> None:
    """Its roles need a branch to start from and return to."""
    if ticket.workspace_kind == WorkspaceKind.SCRATCH and ticket.board.repository:
        update(ticket, workspace_kind=WorkspaceKind.WORKTREE, workspace_path="")


def plans_of(ticket: Card) -> list[Plan]:
    """Newest first, with those of its follow-ups."""
    return _plans(ticket.id)


def why_approval_is_required(ticket: Card) -> str:
    """Empty when the orchestrator decides."""
    if ticket.plans_need_approval:
        return "A founder requires approval of this ticket's plans."
    if ticket.board.plans_need_approval:
        return f"A founder requires approval of every plan on board {ticket.board_id}."
    last = next((plan for plan in plans_of(ticket) if plan.source == ORCHESTRATED), None)
    if last and last.state in (PlanState.REJECTED, PlanState.WITHDRAWN):
        return f"The plan before, {last.id}, was {last.state}."
    return ""


def reject(plan: Plan, actor: Actor, reason: str) -> bool:
    """Whether its ticket went back to the orchestrator, which it does unless a founder has stopped it."""
    ending.close(plan, actor, PlanState.REJECTED, reason)
    card = plan.card
    if plan.source != ORCHESTRATED or card is None or card.halts_subcards or not is_ticket(card):
        return False
    queue(card, actor, "plan_returned", **FRESH_ATTEMPTS)
    return True


def steer(card: Card, actor: Actor, text: str) -> str:
    """Gets a founder's change to whoever owns the card's ticket, and says how. A stopped ticket stays stopped."""
    ticket = ticket_of(card)
    if ticket.status == Status.ARCHIVED:
        raise RefusalError(f"{ticket.id} is archived, for good. Create a new ticket for this change.")
    if Landing.objects.filter(card=ticket, state=Landing.State.QUEUED).exists():
        raise RefusalError(f"{ticket.id} is being merged. Wait for that to end, and steer it then.")
    record(ticket, actor, "steered", note=text)
    owner = ticket.assignee_id or "its owner"
    if ticket.status == Status.REVIEW:
        return f"It is sent back to {owner}, as {reviews.request_changes(ticket, actor, text).id}."
    if ticket.status == Status.DONE:
        from kanban.flow.closing import Reopen  # The commands import this module.

        Reopen(task_id=ticket.id, reason=text).run(actor)
        return f"It is reopened for {owner}."
    working = ticket.follow_ups.filter(status__in=UNFINISHED).first() or ticket
    Comment.objects.create(card=working, author=actor.name, body=text)
    _call_back(working, actor, text)
    if working.status == Status.READY and not (working != ticket and ticket.halts_subcards):
        return f"{owner} gets it in a run that starts next."
    rework = "" if working == ticket or ticket.halts_subcards else f": {working.id} is {in_words(working.status)}"
    return f"{owner} gets it when the work goes on{rework}."


def _call_back(card: Card, actor: Actor, text: str) -> None:
    """Its agent runs again before any gate, and does not first wait for what it handed out, which goes on."""
    Link.objects.filter(child=card, parent__in=gates.handed_out(card)).delete()
    update(card, resume=Resume.WORK)
    if card.status == Status.RUNNING:
        # A comment would reach it only with a reply from the board, which may come after its result.
        queue(card, actor, "reclaimed", **FRESH_ATTEMPTS)
    elif plan := card.plans.filter(source=ORCHESTRATED, state=PlanState.WAITING).first():
        plan.card = card
        reject(plan, actor, text)
    else:
        reconsider(card)

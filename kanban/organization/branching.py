"""Every card under a ticket works on a branch of its own, whose base is the ticket's branch."""

from kanban.lifecycle import gates, reviews
from kanban.lifecycle.events import update
from kanban.models import Card, Lane, Outcome, Result, Run, WorkspaceKind
from kanban.organization import merging, tickets
from kanban.transaction import write
from kanban.workspaces import travel


def ticket_above(card: Card) -> Card | None:
    """The card whose branch this one's work starts from and returns to, if it has one."""
    if not card.board.organized or card.lane != Lane.HANDED_OUT:
        return None
    *below, ticket = tickets.way_up(card)
    if any(each.reviews_id for each in below):
        return None  # A review must not change what it reviews.
    work = card.original
    repositories = {each.workspace_path or card.board.repository for each in (work, ticket)}
    in_worktrees = work.workspace_kind == ticket.workspace_kind == WorkspaceKind.WORKTREE
    return ticket if ticket != work and in_worktrees and len(repositories) == 1 else None


def before_run(card: Card) -> None:
    """A ticket gets its worktree. A role's gets all that has been merged back so far."""
    if card.original.workspace_kind == WorkspaceKind.SCRATCH and tickets.is_ticket(card) and not card.reworks_id:
        with write(quietly=True):
            tickets.give_worktree(card)
    elif ticket := ticket_above(card):
        # A role that is due to catch up with the base does so through its ticket.
        travel.patiently(card, lambda: merging.prepare_branch(ticket, catch_up=card.original.needs_catch_up))
        with write(quietly=True):
            update(card.original, base_branch=ticket.branch, needs_catch_up=True)


def after_checks(run: Run) -> None:
    """Merges finished, verified work back. A conflict is noted on the run, and settling sends the card back."""
    if not run.board.organized or run.result != Result.COMPLETED or run.verify_passed is False or not run.commit:
        return
    card = Card.objects.select_related("board").get(id=run.own_card.id)
    ticket = ticket_above(card)
    if ticket is None or card.base_branch != ticket.branch or not card.unmerged or gates.must_gather(card, run):
        return
    # Work that an agent is yet to review reaches the ticket later, as the card above gathers it.
    if reviews.waiting_review_card(card) or not Run.objects.filter(id=run.id, stopped_by="").exists():
        return
    if conflicts := travel.patiently(card, lambda: merging.merge_back(card, ticket, run)):
        error = (
            f"Your work conflicts with what has reached the branch of {ticket.id} meanwhile, in: "
            f"{', '.join(conflicts[:50])}. That branch is merged into your worktree before you start. "
            "Make the two agree, and complete the card again."
        )
        with write(quietly=True):
            update(run, failure=Outcome.CONFLICT, error=error)

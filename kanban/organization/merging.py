"""Merging a role's work into its ticket's branch.

The merge is made aside, and the branch then moves to it in one step, under the repository's lock. So the branch never
holds half a merge, two runs that settle at once take turns, and a step that a kill cut short can be repeated.
"""

from kanban.actor import DISPATCHER
from kanban.lifecycle.events import record, update
from kanban.models import Card, Run
from kanban.transaction import write
from kanban.workspaces import commits, worktrees
from kanban.workspaces.advance import advance
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base, base_of
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.location import location
from kanban.workspaces.repository import Repository, repository_of

_TRIES = 50  # Among several machines, each that fails is another worker's merge.


def prepare_branch(ticket: Card, *, catch_up: bool) -> None:
    """A ticket that a founder's plan set going has had no run to make its branch."""
    if ticket.branch and ticket.commit and not catch_up:
        return
    repository = repository_of(ticket)
    with repository.lock("ticket"):
        ticket.refresh_from_db()
        # Its name is stored before the branch is made.
        if catch_up or not (ticket.branch and Base(repository, ticket.branch).tip()):
            ticket.needs_catch_up |= catch_up
            worktrees.prepare(ticket)


def merge_back(card: Card, ticket: Card, run: Run) -> list[str]:
    """Returns the files in conflict, having changed nothing, if there are any."""
    repository = repository_of(card)
    branch, base_tip = Base(repository, ticket.branch), base_of(ticket, repository).tip()
    with repository.lock():
        for _ in range(_TRIES):
            tip = branch.tip() if repository.is_clone else branch.local()
            if tip and repository.contains(tip, run.commit):
                _note_merged(card, ticket, run, repository, tip, base_tip)
                return []
            if tip:
                merged, conflicts = _merge_aside(card, ticket, run.commit, repository, tip)
                if conflicts:
                    return conflicts
                if _advance(ticket, branch, tip, merged):
                    _note_merged(card, ticket, run, repository, merged, base_tip)
                    return []
            if repository.is_clone:
                branch.fetch()  # Another machine was first.
            else:
                # Its worktree has gone, or has edits in the way. Those are committed, and merged like any others.
                worktrees.save_work(ticket, repository, base_tip)
    raise WorkspaceError(f"The branch of {ticket.id} kept changing, so {card.id} was not merged into it. Try again.")


def _merge_aside(card: Card, ticket: Card, commit: str, repository: Repository, tip: str) -> tuple[str, list[str]]:
    """In the role's own checkout, which is left as it was. A commit even for a fast-forward: it is the ticket's."""
    tree, conflicts = f"{commit}^{{tree}}", list[str]()
    if not repository.contains(commit, tip):
        checkout = Checkout(repository, location(card))
        checkout.ensure(commit, card.branch)
        # Its work is committed. Anything else there was left by a check, or by a merge that was cut short.
        checkout.git("reset", "--quiet", "--hard", commit)
        checkout.git("clean", "--quiet", "--force", "-d")
        conflicts = commits.start_merge(checkout, tip, always_commit=True)
        tree = "" if conflicts else checkout.git("write-tree")
        commits.abandon_merge(checkout)
    if conflicts:
        return "", conflicts
    message = f"Merge {card.id}: {card.title}\n\nCard: {ticket.id}"
    return repository.git(*repository.identity, "commit-tree", tree, "-p", tip, "-p", commit, "-m", message), []


def _advance(ticket: Card, branch: Base, tip: str, merged: str) -> bool:
    """Git keeps the edits of whoever is working in the ticket's worktree, or else refuses."""
    repository, path = branch.repository, location(ticket)
    if repository.is_clone:
        return advance(branch, tip, merged)
    if not (path / ".git").exists() or repository.current_branch(path) != ticket.branch:
        return False
    return repository.attempt("merge", "--quiet", "--ff-only", "--no-squash", merged, cwd=path).status == 0


def _note_merged(card: Card, ticket: Card, run: Run, repository: Repository, tip: str, base_tip: str) -> None:
    """Another worker may have merged on top of `tip` and noted that first. The ticket's commit never goes back."""
    fork = repository.attempt("merge-base", base_tip, tip).text or base_tip
    has_changes = bool(commits.changed_files(repository, fork, tip))
    row, is_noted = Card.objects.filter(id=ticket.id), False
    while not is_noted:
        known = row.values_list("commit", flat=True).get()
        repository.obtain(known)
        if known != tip and repository.resolve(known) and repository.contains(known, tip):
            break
        with write(quietly=True):
            if is_noted := row.filter(commit=known).exists():
                update(ticket, commit=tip, base_commit=fork, has_changes=has_changes)
    with write():
        update(card, merged_commit=run.commit)
        record(ticket, DISPATCHER, "merged_back", source=card.id, commit=tip)

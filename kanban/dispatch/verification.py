"""Telling a card's failed verification from a board's command that could not have passed."""

from collections.abc import Callable

from kanban.dispatch.checks import Check
from kanban.dispatch.settle import Fault
from kanban.folders import run_folder
from kanban.models import Allowance, Card, Run, Scope, WorkspaceKind
from kanban.organization import branching
from kanban.transaction import write
from kanban.workspaces import worktrees
from kanban.workspaces.base import Prepared, WorkspaceError
from profiles.secrets import digest


def fault_of_the_base(card: Card, run: Run, check: Callable[[str, str, Prepared], Check]) -> Fault | None:
    """A fault, if the board's command also fails on the commit that the work started from."""
    work, board = card.original, card.board
    if not work.verify:
        # A role starts from its ticket's branch, whose faults are not the board's.
        work = branching.ticket_above(card) or work
    if work.verify or work.workspace_kind != WorkspaceKind.WORKTREE or not work.base_commit:
        return None
    # There once the base has passed, or a founder has said to go on although it fails.
    key = f"base:{board.slug}:{work.base_commit}:{digest(run.verify_command)[:16]}"
    if Allowance.objects.filter(key=key).exists():
        return None

    try:
        with worktrees.detached_checkout(work, work.base_commit, run_folder(run.id) / "base") as path:
            if board.setup and not check("base-setup", board.setup, Prepared(path)).passed:
                return None
            on_base = check("base-verify", run.verify_command, Prepared(path))
    except WorkspaceError:
        return None
    if on_base.passed:
        with write(quietly=True):
            Allowance.objects.get_or_create(key=key)
        return None
    text = (
        f"The verify command of board {board.slug} fails on the untouched base ({work.base_commit[:12]}) too. "
        "Mend the base or the command and then collapse this, or collapse it now to leave the mending to the agents."
        f"\n\n$ {run.verify_command}\n{on_base.output}"
    )
    return Fault(text, Scope.WORKTREES, board.slug, allowance=key, catch_up=True)

"""Cardinality and named locks, as holds on the cards of roles."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from django.db.models import Q

from kanban.dispatch.holds import Hold, LiveRun, wanting_lock
from kanban.models import Board, Cardinality, CardLock, Resume, Role, Scope, WorkspaceKind
from kanban.prepared import prepared

_roles = prepared(lambda: Role.objects.order_by().values_list("organization", "profile", "cardinality", "locks"))


def of_organizations(boards: Iterable[Board], live: list[LiveRun], card_locks: list[CardLock]) -> Iterator[Hold]:
    """`boards` come with their organizations, and `card_locks` are those that running cards named themselves."""
    organized = [board for board in boards if board.organized]
    yield from (_around_the_files(board) for board in organized if not board.archived)
    # A chat's turn has no card, and is no run of a role.
    running = [run for run in live if run.card_id]
    if not (organized and running):
        return
    roles = _roles()
    yield from _cardinalities(running, {(board, profile): cardinality for board, profile, cardinality, _ in roles})
    yield from _locks(running, {(board, profile): locks for board, profile, _, locks in roles if locks}, card_locks)


def _around_the_files(board: Board) -> Hold:
    folder = Path(board.organization.folder)
    around = Q(workspace_path__in=[str(each) for each in (folder, *folder.parents)])
    inside = Q(workspace_path__startswith=f"{folder}/domains") | Q(workspace_path__startswith=f"{folder}/skills")
    cards = Q(workspace_kind=WorkspaceKind.DIR, resume=Resume.WORK) & (around | inside)
    reason = (
        f"Its folder holds the organization of board {board.slug}, which agents change only in a worktree. "
        "Edit the card, and give it another workspace."
    )
    return Hold(cards, reason, endless=True)


def _cardinalities(running: list[LiveRun], cardinalities: dict[tuple[str, str], str]) -> Iterator[Hold]:
    everywhere = {profile for (_, profile), cardinality in cardinalities.items() if cardinality == Cardinality.GLOBAL}
    for run in running:
        if run.profile in everywhere:
            reason = f"{run.profile} works on one card at a time, and is busy with {run.card_id}."
            yield Hold(Q(assignee=run.profile), reason, plans=(Scope.PROFILE, run.profile))
        elif cardinalities.get((run.board_id, run.profile)) == Cardinality.WORKTREE and not run.plan_id:
            ticket = run.card__root or run.card_id
            reason = f"{run.profile} works on one card of ticket {ticket} at a time, and is busy with {run.card_id}."
            yield Hold(Q(assignee=run.profile) & (Q(id=ticket) | Q(root=ticket)), reason)


def _locks(
    running: list[LiveRun], locks: dict[tuple[str, str], list[str]], card_locks: list[CardLock]
) -> Iterator[Hold]:
    """A role's lock and a card's `--lock` of the same name are one lock."""
    roles_wanting: dict[str, Q] = defaultdict(Q)
    for (board, profile), names in locks.items():
        for name in names:
            roles_wanting[name] |= Q(board=board, assignee=profile)
    for lock in card_locks:
        if lock.name in roles_wanting:
            yield Hold(roles_wanting[lock.name], f"{lock.card_id} holds the lock {lock.name}.")
    for run in running:
        for name in [] if run.plan_id else locks.get((run.board_id, run.profile), []):
            yield Hold(roles_wanting[name] | wanting_lock(name), f"{run.card_id} holds the lock {name}.")

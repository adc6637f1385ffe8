"""A card's branch between its worktree and the remote. On one machine there is no clone, and nothing travels.

A worker's worktree is only a copy of the remote's branch, unless the card is pinned to that worker.
"""

import time
from collections.abc import Callable
from typing import TypeVar

from kanban.folders import machine_id
from kanban.models import Card, Run
from kanban.transaction import release_connection, write
from kanban.workspaces import commits
from kanban.workspaces.base import RemoteAwayError, WorkspaceError
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.clones import Clone

PATIENCE_SECONDS = 600
_WAITING = "Waiting for the git remote, which cannot be reached."
_TRIES = 5

T = TypeVar("T")


def patiently(card: Card, step: Callable[[], T]) -> T:
    """A live run waits for a remote that is away, until it is stopped or has waited long enough to ask a person."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.5
    going_on = Run.objects.filter(card=card, machine=machine_id(), ended_at=None, stopped_by="")
    while True:
        try:
            outcome = step()
            break
        except RemoteAwayError:
            with write(quietly=True):
                if time.monotonic() > deadline or not going_on.update(step=_WAITING):
                    raise
            release_connection()
            time.sleep(pause := min(2 * pause, 10))
            if not going_on.exists():
                raise
    if pause > 0.5:
        with write(quietly=True):
            going_on.update(step="")
    return outcome


def take_up(work: Card, checkout: Checkout, private: list[str]) -> bool:
    """Brings in what other machines pushed. The checkout is clean, and the caller has the lock. True if it moved."""
    clone = checkout.repository
    if not isinstance(clone, Clone):
        return False
    theirs, head = clone.published(work.branch) or work.commit, checkout.head()
    if not theirs or theirs == (seen := clone.resolve(seen_ref(work))):
        return False
    # A card under a ticket may bring the ticket's worktree up to date while the ticket's own agent is at work there.
    in_use = work.events.filter(kind="spawned", run__machine=machine_id(), run__ended_at=None)
    if work.files_on_id == machine_id() or in_use.exists():
        _merge(work, checkout, theirs, private)
    else:
        if head != seen and not clone.contains(theirs, head):
            clone.git("update-ref", "--create-reflog", f"refs/cockpit/leftovers/{work.id}", head)
        checkout.git("reset", "--quiet", "--hard", theirs)
    clone.git("update-ref", seen_ref(work), theirs)
    return checkout.head() != head


def hand_in(work: Card, checkout: Checkout, private: list[str]) -> str:
    """Pushes a clean checkout, and returns its commit. It may rewrite what it has seen, and keeps what it has not."""
    clone = checkout.repository
    assert isinstance(clone, Clone)
    for _ in range(_TRIES):
        with clone.lock():
            theirs = clone.published(work.branch)
            if theirs and theirs != clone.resolve(seen_ref(work)):
                _merge(work, checkout, theirs, private)
                clone.git("update-ref", seen_ref(work), theirs)
            head = checkout.head()
        if head == theirs or clone.publish(head, work.branch, replacing=theirs):
            clone.git("update-ref", seen_ref(work), head)
            return head
    raise WorkspaceError(f"Something else keeps pushing to {work.branch}. Stop it, and try again.")


def hand_in_start(work: Card, checkout: Checkout, private: list[str]) -> None:
    """Cards under it start from its branch, and a person may want that on a machine of their own."""
    try:
        hand_in(work, checkout, private)
    except RemoteAwayError:
        raise
    except WorkspaceError:
        # If it is an earlier run's work that the remote refuses, only the next run can mend that.
        if work.files_on_id is None:
            raise


def seen_ref(work: Card) -> str:
    """The remote's commit that this machine's worktree last agreed with."""
    return f"refs/cockpit/seen/{work.id}"


def _merge(work: Card, checkout: Checkout, commit: str, private: list[str]) -> None:
    if not checkout.repository.contains(checkout.head(), commit):
        commits.start_merge(checkout, commit)
        commits.conclude_merge(checkout, f"Merge what was pushed to {work.branch}", private)

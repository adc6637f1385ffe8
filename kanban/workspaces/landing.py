"""Merging an approved commit into its base, in a checkout of our own. The base moves only after the checks pass."""

from datetime import timedelta
from typing import Any

from kanban.actor import DISPATCHER
from kanban.folders import workspaces_root
from kanban.lifecycle import gates
from kanban.lifecycle.events import record, update
from kanban.models import Card, Landing, Lane, Status
from kanban.organization import guarding
from kanban.transaction import write
from kanban.workspaces import advance, carried, checks, commits, merged, worktrees
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.checkout import Checkout


class NeedsReworkError(Exception):
    """The work does not fit the newest base. The message is for the card's owner."""


def land(landing: Landing, base: Base) -> timedelta | None:
    """The caller holds the repository's landing lock. If the base moves meanwhile, it asks for another turn."""
    card, repository = landing.card, base.repository
    name = f"land-{repository.key}"
    path = workspaces_root() / "landing" / repository.key
    checks.end_leftover(name)
    base.fetch()
    repository.obtain(landing.commit)
    with repository.lock():
        Checkout(repository, path).remove()
        if landing.merge_commit:
            advance.undo_half_advance(base, landing.merge_commit)
        old, tip = base.local(), base.tip()
    if repository.contains(tip, landing.commit):
        ours = landing.merge_commit and repository.contains(tip, landing.merge_commit)
        record_merge(landing, base, landing.merge_commit if ours else landing.commit)
        return None
    carried.check_carried(card, repository, landing.commit, tip)
    advance.check_movable(base)

    with worktrees.detached_checkout(card, tip, path):
        new = _merge(landing, base, Checkout(repository, path), tip)
        guarding.check_merge(landing, repository, tip, new)
        if card.verify_command:
            if card.board.setup and not (setup := checks.check(name, card, card.board.setup, path)).passed:
                raise WorkspaceError(
                    "The setup command fails on the merged result. Mend it and merge again, or reopen the card."
                    f"\n\n$ {card.board.setup}\n{setup.output}"
                )
            if not (verify := checks.check(name, card, card.verify_command, path)).passed:
                raise NeedsReworkError(
                    f"Merged with the newest {base.branch}, this work fails verification."
                    f"\n$ {card.verify_command}\n{verify.output}"
                )
        # Again, as a parent may have been reopened while the checks ran.
        carried.check_carried(card, repository, landing.commit, tip)
        with write(quietly=True):
            update(landing, merge_commit=new)
        with repository.lock():
            if not advance.advance(base, old, new):
                return timedelta(0)
    record_merge(landing, base, new)
    return None


def _merge(landing: Landing, base: Base, checkout: Checkout, tip: str) -> str:
    card = landing.card
    with base.repository.lock():
        if conflicts := commits.start_merge(checkout, landing.commit, always_commit=True):
            raise NeedsReworkError(
                f"This work conflicts with the newest {base.branch}, in: {', '.join(conflicts[:50])}."
            )
        private = worktrees.private_files(card, base.repository, tip)
        commits.conclude_merge(checkout, f"Merge {card.id}: {card.title}", private)
        return checkout.head()


def record_merge(landing: Landing, base: Base, merge_commit: str) -> None:
    """For the card, and for those whose work landed with it."""
    repository, fetched = base.repository, base.fetched()
    pushed = bool(landing.url or (fetched and repository.contains(fetched, merge_commit))) if base.remote else None
    how: dict[str, Any] = {"merge_commit": merge_commit, "pushed": pushed, "url": landing.url}
    others = carried.landing_with(landing.card, repository, landing.commit)
    with write():
        merged.mark_merged(landing.card_id, landing.commit, how, into=base.branch, merge_commit=merge_commit)
        for other in others:
            asked = {"commit": other.commit, "requested_by": landing.requested_by, "state": Landing.State.QUEUED}
            # An `h` card has nothing of its own to push, but after a squash only a landing shows that it is merged.
            if other.lane == Lane.FOUNDERS or landing.url:
                Landing.objects.update_or_create(card=other, defaults=asked)
            merged.mark_merged(other.id, other.commit, how, into=base.branch, carried_by=landing.card_id)


def fail(landing: Landing, error: Exception) -> None:
    """Nothing was merged. Work that does not fit goes back to its owner, and then through its gates again."""
    with write():
        queued = Landing.objects.filter(id=landing.id, state=Landing.State.QUEUED)
        if not queued.update(state=Landing.State.FAILED, detail=str(error), merge_commit=""):
            return
        card = Card.objects.get(id=landing.card_id)
        record(card, DISPATCHER, "merge_failed", error=str(error))
        if isinstance(error, NeedsReworkError) and card.status == Status.DONE:
            update(card, needs_catch_up=True, reviewed_commit=landing.commit)
            feedback = f"{error}\n\nThe newest base is merged into your worktree before you start. Make the two agree."
            gates.send_back(card, DISPATCHER, "sent_back", feedback)

"""Keeping the board's record of what is merged and pushed in step with git."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from kanban.actor import DISPATCHER
from kanban.jobs import enqueue
from kanban.lifecycle.events import record, update
from kanban.models import Card, Landing, Status
from kanban.transaction import write
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base, base_of
from kanban.workspaces.repository import Repository, repository_of, repository_path

_BATCH = 500


def mark_merged(card_id: str, commit: str, how: dict[str, Any], **says: Any) -> None:
    """Under the write lock. `how` are fields of the card's landing, if it has one for this commit."""
    card = Card.objects.get(id=card_id)
    landing = Landing.objects.filter(card=card, commit=commit).exclude(state=Landing.State.MERGED)
    landing.update(state=Landing.State.MERGED, detail="", **how)
    if card.merged_commit not in (commit, card.commit):
        update(card, merged_commit=commit)
        record(card, DISPATCHER, "merged", commit=commit, **says)
        if card.board.organized:
            enqueue("follow_organizations")
        if card.status == Status.ARCHIVED:
            enqueue("free_workspace", card, drop=False)


def within(repository: Repository, tip: str, cards: Iterable[Card]) -> list[Card]:
    """The cards whose commit is part of `tip`. It takes one git command for all that are not."""
    candidates, found = list(cards), []
    for start in range(0, len(candidates), _BATCH):
        batch = candidates[start : start + _BATCH]
        outside = set(repository.git("rev-list", "--ignore-missing", f"^{tip}", *(c.commit for c in batch)).split())
        found += [card for card in batch if card.commit not in outside and repository.contains(tip, card.commit)]
    return found


def notice_by_hand(cards: Iterable[Card]) -> None:
    """Marks those of these unmerged cards whose commit has reached the base without us."""
    for base, group in _by_base(cards):
        # A landing that is under way records its own merge.
        for card in within(base.repository, base.tip(), group):
            with write():
                if not Landing.objects.filter(card=card, state=Landing.State.QUEUED).exists():
                    mark_merged(card.id, card.commit, {"merge_commit": card.commit}, into=base.branch, by_hand=True)


def notice_pushed(landings: Iterable[Landing]) -> None:
    cards = {landing.card: landing for landing in landings}
    for base, group in _by_base(cards):
        fetched = base.fetched()
        for card in group:
            if fetched and base.repository.contains(fetched, cards[card].merge_commit):
                with write():
                    if Landing.objects.filter(id=cards[card].id, pushed=False).update(pushed=True, detail=""):
                        record(card, DISPATCHER, "pushed", branch=base.branch, remote=base.remote)


def _by_base(cards: Iterable[Card]) -> list[tuple[Base, list[Card]]]:
    groups, found = defaultdict(list), []
    for card in cards:
        groups[repository_path(card), card.base_branch].append(card)
    for group in groups.values():
        # A repository that is away is reported by whatever next needs it.
        with contextlib.suppress(WorkspaceError):
            found.append((base_of(group[0], repository_of(group[0])), group))
    return found

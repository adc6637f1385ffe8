"""The cards whose commits a worktree builds on."""

from kanban.models import Card, Lane, WorkspaceKind
from kanban.models.card import FINISHED
from kanban.workspaces.repository import repository_path


def sources(card: Card) -> list[Card]:
    """Its finished parents, and the card above an `h` card. One with no commit here stands for its own sources."""
    work = card.original
    found, seen, frontier = [], {card.id, work.id}, [card, work]
    while frontier:
        for source in _next_to(frontier.pop()):
            if source.id in seen:
                continue
            seen.add(source.id)
            if not _has_work_in(source, repository_path(work)):
                frontier.append(source)
            elif not was_dropped(source):
                found.append(source)
    return sorted(found, key=lambda source: source.created_at)


def was_dropped(card: Card) -> bool:
    return card.unmerged and not card.branch


def _next_to(card: Card) -> list[Card]:
    parents = Card.objects.filter(child_links__child=card, status__in=FINISHED, cancelled=False)
    above = [card.under.original] if card.lane == Lane.HANDED_OUT and card.under else []
    return [*above, *parents.select_related("board")]


def _has_work_in(card: Card, path: str) -> bool:
    return card.workspace_kind == WorkspaceKind.WORKTREE and card.has_changes and repository_path(card) == path

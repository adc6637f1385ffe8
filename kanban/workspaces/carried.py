"""A card's commit carries those of the cards that it built on. None may land that has not passed its own gates."""

from django.db.models import F

from kanban.models import Card, Lane, Run, Status
from kanban.models.card import FINISHED
from kanban.organization import tickets
from kanban.queries.unindexed import unindexed
from kanban.workspaces import merged
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import Repository, repository_path
from kanban.workspaces.sources import was_dropped

_BATCH = 500


def check_carried(card: Card, repository: Repository, commit: str, tip: str) -> None:
    for author in _authors(card, repository.git("rev-list", commit, f"^{tip}").split()):
        if fault := _fault(author, card, repository, commit):
            raise WorkspaceError(f"{card.id} cannot be merged: it carries work of {author.id}, {fault}")


def landing_with(card: Card, repository: Repository, commit: str) -> list[Card]:
    """The other cards whose work is all in this commit."""
    others = card.board.cards.filter(has_changes=True).exclude(merged_commit=F("commit")).exclude(branch="")
    here = [other for other in others.exclude(id=card.id) if repository_path(other) == repository_path(card)]
    return merged.within(repository, commit, here)


def _authors(card: Card, commits: list[str]) -> list[Card]:
    """Found by commit and not by link, as links can be removed. A commit is of the first run that ended on it."""
    first: dict[str, str] = {}
    committed = Run.objects.filter(unindexed(board=card.board_id)).exclude(commit="")
    for start in range(0, len(commits), _BATCH):
        runs = committed.filter(commit__in=commits[start : start + _BATCH]).order_by("id")
        for commit, own, original, files in runs.values_list("commit", "card", "card__reworks", "changed_files"):
            if files:
                first.setdefault(commit, original or own)
    return list(Card.objects.filter(id__in=set(first.values()) - {card.id}).order_by("created_at"))


def _fault(author: Card, card: Card, repository: Repository, commit: str) -> str:
    if author.id == card.id or author.merged_commit == author.commit:
        return ""
    if author.cancelled and tickets.ticket_of(author) == card and tickets.discarded_but_merged(card):
        return ""  # The founder's review said that the ticket holds discarded work.
    if author.cancelled or was_dropped(author):
        return (
            f"which was {'discarded' if author.cancelled else 'dropped'}. Redo the work in a new card, "
            f"or merge branch {card.branch} by hand if you want both."
        )
    if author.lane == Lane.HANDED_OUT and author.under:
        # Work that was handed out is reviewed as part of the card above it.
        above = author.under.original
        fault = _fault(above, card, repository, commit)
        return fault and f"handed out under {above.id}, {fault}"
    if author.status not in FINISHED:
        state = "is in review" if author.status == Status.REVIEW else f"is in {author.status}, not done"
        return f"which {state}. Finish and merge {author.id} first."
    if author.unshipped:
        return f"which has not shipped. Merge {author.id} first, once QA has passed it."
    if author.shipped_at and author.open_wormhole:
        return f"which has an open wormhole. Answer that, and merge {author.id} first."
    if author.commit and not repository.contains(commit, author.commit):
        return f"which has been reworked since. Merge {author.id} first."
    return ""

"""Taking a run's edits off a worktree's branch, for a profile that may not change code. The caller holds the lock."""

from kanban.models import Card
from kanban.workspaces import commits, hands_off
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.location import location
from kanban.workspaces.repository import repository_of

_NOTE = "cockpit-hands-off"


def mark_start(checkout: Checkout) -> None:
    """All that others did is committed by now. Noted in the checkout, so that it outlasts a crash and a handoff."""
    draft = checkout.note(f"{_NOTE}.new")
    draft.write_text(checkout.head())
    draft.replace(checkout.note(_NOTE))


def put_back(work: Card, checkout: Checkout) -> None:
    """Once everything is committed. What came since the start is kept on a ref, and so is never lost."""
    note, repository = checkout.note(_NOTE), checkout.repository
    if not note.exists():
        return
    start, head = note.read_text(), checkout.head()
    # The work of other cards may have been merged into its branch meanwhile.
    recorded = Card.objects.values_list("commit", flat=True).get(id=work.id)
    if recorded and repository.contains(recorded, start):
        start = recorded
    if head != start:
        ref = f"refs/cockpit/set-aside/{work.id}/{head[:12]}"
        checkout.git("update-ref", ref, head)
        hands_off.tell_of_edits(work, commits.changed_files(repository, start, head), kept_in=ref)
        checkout.git("reset", "--quiet", "--hard", start)
    note.unlink()


def edits_to_review(card: Card, commit: str) -> list[str]:
    """The files of the commit that differ in the card's checkout of it."""
    checkout = Checkout(repository_of(card), location(card))
    if not checkout.holds_work:
        return []
    words = ("diff", "--name-only", "--no-renames", "--diff-filter=a", "-z", commit, "--")
    return [name for name in checkout.repository.attempt(*words, cwd=checkout.path).text.split("\0") if name]

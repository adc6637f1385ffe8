"""Letting go of an archived card's worktree and branch. Work that is nowhere else goes only when it is dropped."""

from pathlib import Path

from kanban.actor import DISPATCHER
from kanban.folders import machine_id
from kanban.lifecycle.events import record, update
from kanban.models import Card, Landing
from kanban.storage import pins
from kanban.transaction import write
from kanban.workspaces import travel, worktrees
from kanban.workspaces.base import RemoteAwayError, WorkspaceError
from kanban.workspaces.bases import CARD_BRANCHES, base_of
from kanban.workspaces.checkout import Checkout, clear_stale_locks
from kanban.workspaces.clones import Clone
from kanban.workspaces.location import location
from kanban.workspaces.removal import remove_tree
from kanban.workspaces.repository import open_repository, repository_of, repository_path


def free_worktree(card: Card, *, drop: bool = False, dry_run: bool = False) -> str:
    """Returns why it is kept, or nothing if it went. Raises `RemoteAwayError`."""
    if card.files_on and card.files_on.id != machine_id():
        return f"Its files are on the worker {card.files_on.name}."
    try:
        repository = repository_of(card)
        repository.fetch()
    except RemoteAwayError:
        raise
    except WorkspaceError as error:
        if not drop:
            return str(error)
        if not dry_run:
            remove_tree(location(card))
            _record_freed(card, dropped=True)
        return ""
    checkout, ref, saved = Checkout(repository, location(card)), f"refs/heads/{card.branch}", None
    published = repository.published(card.branch) if isinstance(repository, Clone) else ""
    try:
        with repository.lock():
            if elsewhere := set(repository.checkouts_of(ref)) - {checkout.path}:
                return f"Branch {card.branch} is checked out in {elsewhere.pop()}."
            if not drop and (reason := _reason_to_keep(card, checkout, ref, published)):
                return f"{reason} `cockpit flow gc --drop {card.id}` deletes it."
            if dry_run:
                return ""
            if not drop:
                saved = _save_leftovers(card, checkout)
                if card.unmerged and repository.contains(base_of(card, repository).tip(), card.commit):
                    with write(quietly=True):
                        update(card, merged_commit=card.commit)
            if isinstance(repository, Clone):
                if published and not repository.publish("", card.branch, replacing=published):
                    return f"Branch {card.branch} has just been pushed to."
                repository.git("update-ref", "-d", travel.seen_ref(card))
            checkout.remove()
            clear_stale_locks(repository.git_folder / f"{ref}.lock")
            repository.git("update-ref", "-d", ref)
    except RemoteAwayError:
        raise
    except WorkspaceError as error:
        return str(error)
    _record_freed(card, dropped=drop and card.unmerged, leftovers=saved)
    return ""


def free_copy(card: Card) -> None:
    """This worker's worktree and branch of a card whose work is kept, or was freed, by another machine."""
    free_checkout(card, f"refs/heads/{CARD_BRANCHES}{card.id}/", travel.seen_ref(card))


def free_checkout(card: Card, *refs: str) -> None:
    try:
        repository = open_repository(Path(repository_path(card))) if repository_path(card) else None
    except WorkspaceError:
        repository = None
    if repository is None:
        remove_tree(location(card))
        return
    with repository.lock():
        Checkout(repository, location(card)).remove()
        for ref in repository.git("for-each-ref", "--format=%(refname)", *refs).split() if refs else []:
            repository.git("update-ref", "-d", ref)


def _reason_to_keep(card: Card, checkout: Checkout, ref: str, published: str) -> str:
    repository = checkout.repository
    only_a_copy = repository.is_clone and card.files_on_id is None
    heads = {published, "" if only_a_copy else repository.resolve(ref)}
    if checkout.holds_work and not only_a_copy:
        checkout.ensure(repository.resolve(ref) or card.commit or card.base_commit)
        heads.add(checkout.head())
        # A card that passed its gates was committed, so new files are most likely what its checks left.
        untracked = "normal" if card.cancelled or not card.commit else "no"
        if checkout.git("status", "--porcelain", f"--untracked-files={untracked}"):
            return "It has uncommitted changes."
    # Git is asked, not the card: a merge may have been undone since. Only a squash leaves no trace there.
    squashed = Landing.objects.filter(card=card, state=Landing.State.MERGED).exclude(url="").first()
    accounted = {"", squashed.commit if squashed else "", "" if card.has_changes else card.commit}
    if card.base_branch.startswith(CARD_BRANCHES):
        accounted.add(card.merged_commit)  # What was merged back is for that branch to keep.
    base = base_of(card, repository)
    if any(not repository.contains(base.tip(), head) for head in heads - accounted):
        return f"Branch {card.branch} is not merged into {base.branch}."
    return ""


def _save_leftovers(card: Card, checkout: Checkout) -> str | None:
    """Files that are neither committed nor ignored are kept in git, outside any branch."""
    repository, ref = checkout.repository, f"refs/cockpit/leftovers/{card.id}"
    private = worktrees.private_files(card, repository, card.base_commit)
    if not checkout.holds_work:
        return None
    names = checkout.names("ls-files", "--others", "--exclude-standard", "-z")
    if not set(names) - set(private):
        return None
    checkout.git("add", "--all", "--", ".", *(f":(exclude,literal){name}" for name in set(private) & set(names)))
    words = ("commit-tree", checkout.git("write-tree"), "-p", "HEAD", "-m", f"Left in the worktree of {card.id}")
    checkout.git("update-ref", ref, checkout.git(*repository.identity, *words))
    return ref


def _record_freed(card: Card, *, dropped: bool, leftovers: str | None = None) -> None:
    with write():
        record(card, DISPATCHER, "workspace_freed", branch=card.branch, dropped=dropped, leftovers=leftovers)
        update(card, branch="")
        pins.release(Card.objects.filter(id=card.id))

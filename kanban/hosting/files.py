"""An app's own checkout, detached and never committed. What the app writes there lasts until the card is archived."""

from contextlib import suppress
from pathlib import Path

from kanban.folders import home
from kanban.models import Card
from kanban.workspaces import worktrees
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import base_of
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.removal import remove_tree
from kanban.workspaces.repository import repository_of


def folder_of(card_id: str) -> Path:
    return home() / "apps" / card_id


def project_of(card_id: str) -> Path:
    # Git names its record after the folder, and `Checkout` looks for it by that name.
    return folder_of(card_id) / f"app-{card_id}"


def check_out(ticket: Card) -> str:
    """Returns the commit: the ticket's, or until it has one, that of its base."""
    repository = repository_of(ticket)
    commit = ticket.commit or ticket.base_commit or base_of(ticket, repository).tip()
    repository.obtain(commit)
    checkout = Checkout(repository, project_of(ticket.id))
    with repository.lock():
        checkout.ensure(commit)
        checkout.git("checkout", "--quiet", "--force", "--detach", commit)
        checkout.copy_in(worktrees.private_files(ticket, repository, commit))
    return commit


def is_set_up(ticket: Card, commit: str) -> bool:
    note = folder_of(ticket.id) / "set-up"
    return note.exists() and note.read_bytes() == f"{commit} {ticket.board.setup}".encode()


def note_set_up(ticket: Card, commit: str) -> None:
    (folder_of(ticket.id) / "set-up").write_bytes(f"{commit} {ticket.board.setup}".encode())


def remove(ticket: Card) -> None:
    if project_of(ticket.id).exists():
        with suppress(WorkspaceError):  # The repository has gone, and its record of the checkout with it.
            repository = repository_of(ticket)
            with repository.lock():
                Checkout(repository, project_of(ticket.id)).remove()
    remove_tree(folder_of(ticket.id))

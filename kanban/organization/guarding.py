"""An organization's files say what its agents may do, so no agent's approval lands a change to them."""

from pathlib import PurePosixPath

from kanban.actor import DISPATCHER
from kanban.models import Landing, Organization
from kanban.organization import files
from kanban.workspaces import commits
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import Repository, repository_path


def check_merge(landing: Landing, repository: Repository, tip: str, merged: str) -> None:
    """`merged` is what the base branch would become. Any board that shares the repository could be changing it."""
    if landing.requested_by != DISPATCHER.name:
        return
    organizations = Organization.objects.filter(board__repository=repository_path(landing.card))
    for organization in organizations.select_related("board"):
        if (folder := organization.path_in_repository) is None:
            continue
        changed = map(PurePosixPath, commits.changed_files(repository, tip, merged))
        inside = (path for path in changed if path.is_relative_to(folder))
        if theirs := [str(path) for path in inside if files.is_read(str(path.relative_to(folder)))]:
            raise WorkspaceError(
                f"This work changes the organization {organization.name}, which only a founder may merge. "
                f"Read the changes to {', '.join(theirs[:20])}, and then merge or reopen the card."
            )

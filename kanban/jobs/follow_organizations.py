"""Loads what has been merged into organizations' files, here or by hand."""

import contextlib
from datetime import timedelta

from kanban.models import Job, Organization
from kanban.workspaces.base import WorkspaceError


def run(job: Job) -> timedelta | None:
    followed = list(Organization.objects.filter(board__archived=False).exclude(branch="").select_related("board"))
    if not followed:
        return None
    from kanban.organization import following  # GitPython is slow to import.

    for organization in followed:
        # A repository that is away is reported by whatever next needs it.
        with contextlib.suppress(WorkspaceError):
            following.follow(organization)
    return timedelta(seconds=15)

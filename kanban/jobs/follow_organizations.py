"""Loads what has been merged into organizations' files, here or by hand."""

import contextlib
from datetime import timedelta

from kanban.models import Job, Organization
from kanban.organization import following
from kanban.workspaces.base import WorkspaceError


def run(job: Job) -> timedelta | None:
    followed = list(Organization.objects.exclude(branch="").select_related("board"))
    if not followed:
        return None
    # It goes on while a board is archived, so that one which is restored follows at once.
    for organization in (each for each in followed if not each.board.archived):
        # A repository that is away is reported by whatever next needs it.
        with contextlib.suppress(WorkspaceError):
            following.follow(organization)
    return timedelta(seconds=15)

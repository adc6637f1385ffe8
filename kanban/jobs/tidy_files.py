"""Clears one worker's disk of copies that it no longer needs, once the database has them."""

import time
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from kanban import attachments
from kanban.dispatch.kept import Kept
from kanban.folders import home, run_folder
from kanban.models import Job, StoredFile
from kanban.storage import files, moving
from kanban.workspaces import collecting
from kanban.workspaces.clones import repack_clones
from kanban.workspaces.removal import remove_tree

_KEPT_FOR = timedelta(days=1)


def run(job: Job) -> timedelta:
    moving.copy_files()
    for run_id in moving.ended_runs_here(Q(ended_at__lt=timezone.now() - timedelta(hours=1))):
        if not any(Kept(step, mark=0).is_live for step in run_folder(run_id).glob("*/")):
            remove_tree(run_folder(run_id))
    for copy in (home() / "attachments").glob("t_*/*"):
        is_old = copy.lstat().st_ctime < time.time() - _KEPT_FOR.total_seconds()
        if is_old and StoredFile.objects.filter(name=files.name_of(copy)).exists():
            copy.unlink(missing_ok=True)
    attachments.sweep()
    collecting.free_copies()
    if any(home().glob("clones/*")):
        repack_clones()
    return timedelta(minutes=10)

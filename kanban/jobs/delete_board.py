"""Deletes a board: first its files, then its rows. Work and files go only where the payload says "drop"."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from kanban.actor import founder
from kanban.hosting.control import clear_board
from kanban.lifecycle.events import record_general
from kanban.models import Allowance, Board, Comment, Job
from kanban.storage import boards
from kanban.transaction import write

# Each search for comments passes again over the cards that have none left.
_FOUND_AT_ONCE = 100_000


def run(job: Job) -> timedelta | None:
    board = Board.objects.filter(slug=job.payload["board"], archived=True).first()
    if board is None:
        return None
    if not clear_board(board):
        return timedelta(seconds=1)
    owed = Job.objects.filter(card__board=board)
    if board.runs.filter(ended_at=None).exists() or owed.filter(failures=0, due_at__lte=timezone.now()).exists():
        return timedelta(seconds=1)
    with write(quietly=True):
        owed.delete()
    kept_in = boards.kept_folder(job.payload["folder"])
    keeps_files = job.payload["files"] != "drop"
    branches = boards.free_everywhere(board, job.payload["unmerged"], job.payload["folder"] if keeps_files else None)

    with write(quietly=True):
        board.cards.exclude(under=None, root=None, reviews=None, reworks=None).update(
            under=None, root=None, reviews=None, reworks=None
        )
    _delete_in_batches(board.events.all(), 2000)
    _delete_in_batches(Comment.objects.filter(card__board=board), 500)
    _delete_in_batches(board.runs.all(), 25)
    _delete_in_batches(board.cards.all(), 200)
    with write():
        board.events.all().delete()
        Allowance.objects.filter(key__startswith=f"board-runs:{board.slug}:").delete()
        kept = {"branches": branches, "files": str(kept_in) if kept_in.exists() else None}
        record_general(None, founder(job.payload["by"]), "board_deleted", slug=board.slug, name=board.name, **kept)
        board.delete()
        # With the board, so that a crash cannot leave this job to a new one of the same name.
        Job.objects.filter(id=job.id).delete()
    return None


def _delete_in_batches(rows: QuerySet[Any], size: int) -> None:
    """So that other boards' commands never wait long for the write lock."""
    while found := list(rows.order_by().values_list("pk", flat=True)[:_FOUND_AT_ONCE]):
        for start in range(0, len(found), size):
            with write(quietly=True):
                rows.model.objects.filter(pk__in=found[start : start + size]).delete()

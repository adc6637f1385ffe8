"""Putting a board away, bringing it back, and deleting it."""

from typing import Annotated, Literal

from django.utils import timezone
from pydantic import PrivateAttr

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Slug
from kanban.jobs import enqueue
from kanban.lifecycle.events import record_general, update
from kanban.lifecycle.moves import queue
from kanban.models import Board, Landing, Run, Status
from kanban.queries.board_life import DELETING, Stakes, deletions, stakes
from kanban.queries.lookup import find_board
from kanban.queries.unindexed import unindexed

Choice = Literal["keep", "drop"] | None


class ArchiveBoard(Command):
    """Put a board away. Its live runs are stopped, nothing more starts, and tenants stop seeing it. Nothing is lost."""

    verb = "archive-board"

    slug: Slug

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        stopped = _archive(board, actor)
        remark = f" Live runs being stopped: {stopped}." if stopped else ""
        text = f"Board {board.slug} is archived.{remark} `cockpit flow restore-board {board.slug}` brings it back."
        return Reply(text, {"slug": board.slug, "archived": True, "stopped": stopped})


class RestoreBoard(Command):
    """Bring an archived board back. Its queued cards run again."""

    verb = "restore-board"

    slug: Slug

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        if board.slug in deletions():
            raise RefusalError(f"Board {board.slug} is being deleted. Only a backup can bring it back.")
        if board.archived:
            update(board, archived=False)
            record_general(board, actor, "board_restored")
        return Reply(f"Board {board.slug} is in use.", {"slug": board.slug, "archived": False})


class DeleteBoard(Command):
    """Delete a board with its cards, history and logs, for good. Its repository and dir workspaces stay."""

    verb = "delete-board"

    slug: Slug
    unmerged: Annotated[Choice, Arg("Needed when it has unmerged work: keep those branches, or delete them.")] = None
    files: Annotated[
        Choice, Arg("Needed when it has attachments or scratch files: keep them in a folder, or delete them.")
    ] = None

    _stakes: Stakes = PrivateAttr()

    def inspect(self, actor: Actor) -> None:
        # Whatever appears after this look is kept, as no choice was made to drop it.
        self._stakes = stakes(find_board(self.slug, actor))

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        if board.slug in deletions():
            raise RefusalError(f"Board {board.slug} is already being deleted. Wait for that to end.")
        if landing := Landing.objects.filter(card__board=board, state=Landing.State.QUEUED).first():
            raise RefusalError(f"{landing.card_id} is being merged. Wait for that to end.")
        if missing := self._choices_missing():
            raise RefusalError(" ".join(missing))
        _archive(board, actor)
        record_general(board, actor, "board_deleting", unmerged=self.unmerged, files=self.files)
        folder = f"{board.slug}-{timezone.now():%Y%m%d-%H%M%S}"
        choices = self.model_dump(include={"unmerged", "files"})
        enqueue(DELETING, key=board.slug, board=board.slug, by=actor.name, folder=folder, **choices)
        text = f"Board {board.slug} is being deleted. The dispatcher removes it once its runs have ended."
        return Reply(text, {"slug": board.slug, "archived": True, "deleting": True})

    def _choices_missing(self) -> list[str]:
        at_stake, missing = self._stakes, []
        if at_stake.unmerged and self.unmerged is None:
            named = ", ".join(card.id for card in at_stake.unmerged[:5]) + ", …" * (len(at_stake.unmerged) > 5)
            missing.append(
                f"Board {self.slug} has work that is not merged ({named}). "
                "Give --unmerged keep to keep those branches, or --unmerged drop to delete them."
            )
        if at_stake.has_files and self.files is None:
            missing.append(
                f"Board {self.slug} has attachments or scratch files. "
                "Give --files keep to move them to deleted-boards in the data folder, or --files drop to delete them."
            )
        return missing


def _archive(board: Board, actor: Actor) -> int:
    """Returns how many runs it stops."""
    if board.archived:
        return 0
    update(board, archived=True)
    stopped = Run.objects.filter(unindexed(board=board), ended_at=None, stopped_by="").update(stopped_by=actor.name)
    for card in board.cards.filter(status=Status.RUNNING):
        queue(card, actor, "reclaimed", says={"reason": "its board was archived"})
    record_general(board, actor, "board_archived")
    return stopped

"""Where a board's work happens, and clearing up after it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from django.conf import settings

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Slug
from kanban.lifecycle.events import record_general, update
from kanban.models import Board, Card, Status, WorkspaceKind
from kanban.models.card import in_words
from kanban.queries.lookup import find_board, find_card
from kanban.teams import topologies
from kanban.workspaces import collecting
from kanban.workspaces.collecting import Finding
from kanban.workspaces.life import check_shared


class SetDefaultWorkdir(Command):
    """Name the git repository that a board's worktrees come from. With no path, the board has none."""

    verb = "set-default-workdir"

    slug: Slug
    path: Annotated[
        fields.AbsolutePath | Literal[""], Arg("The top folder of the repository.", metavar="PATH", positional=True)
    ] = ""
    url: Annotated[
        fields.Line, Arg("Among several machines, where they clone it from. By default, its remote.", "remote", "URL")
    ] = ""

    def inspect(self, actor: Actor) -> None:
        folder = Path(self.path)
        if self.url and not self.path:
            raise UsageError("--remote needs the repository's path too. Give it.")
        if self.url and not settings.COCKPIT_CLUSTER:
            raise UsageError("--remote is for a repository that several machines share. Leave it out.")
        if self.path and settings.COCKPIT_CLUSTER:
            check_shared(self.path, self.url)
            return
        if not self.path or (folder / ".git").exists():
            return
        if not folder.is_dir():
            raise RefusalError(f"There is no folder {folder}. Give the top folder of a git repository.")
        if top := next((above for above in folder.parents if (above / ".git").exists()), None):
            raise RefusalError(f"{folder} is inside the repository {top}. Give that folder.")
        raise RefusalError(
            f"{folder} is not a git repository. Run `git init` there, or have cards work in the folder itself with "
            f"`cockpit flow set-board {self.slug} --workspace dir:PATH`."
        )

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        update(board, repository=self.path)
        if not self.path and board.default_workspace == WorkspaceKind.WORKTREE:
            update(board, default_workspace=WorkspaceKind.SCRATCH)
        topologies.follow_repository(board)
        record_general(board, actor, "board_changed", fields=["repository"])
        text = f"makes its worktrees from {self.path}" if self.path else "has no repository"
        return Reply(f"Board {board.slug} now {text}.", {"slug": board.slug, "default_workdir": self.path or None})


class CollectGarbage(Command):
    """Delete archived cards' scratch folders and merged worktrees, and old run logs. It says what it keeps, and why."""

    verb = "gc"
    writes = False  # Its work is on files, so it takes the write lock itself, briefly.
    deletes_files = True

    board: Annotated[fields.Name | None, Arg("One board. Left out, it means all.", picks="board")] = None
    dry_run: Annotated[bool, Arg("Only say what would go.")] = False
    drop: Annotated[
        fields.CardIds, Arg("Delete this archived card's unmerged work, and nothing else.", metavar="ID")
    ] = []
    log_retention_days: Annotated[fields.Count, Arg("Keep run logs this long.", metavar="N")] = collecting.LOG_DAYS

    def run(self, actor: Actor) -> Reply:
        board: Board | None = find_board(self.board, actor) if self.board else None
        if self.drop:
            cards = [_droppable(find_card(card_id, actor)) for card_id in dict.fromkeys(self.drop)]
            return self._report([found for card in cards for found in collecting.drop_work(card, dry_run=self.dry_run)])
        findings = list(collecting.collect_workspaces(board, dry_run=self.dry_run))
        days = min(self.log_retention_days, 36_500)
        logs = collecting.expire_run_folders(days, board, dry_run=self.dry_run)
        if settings.COCKPIT_CLUSTER:
            findings += collecting.collect_on_workers(board, days, dry_run=self.dry_run)
        return self._report(findings, logs)

    def _report(self, findings: list[Finding], logs: int = 0) -> Reply:
        removed = [finding for finding in findings if not finding.kept_because]
        kept = [finding for finding in findings if finding.kept_because]
        did = "Would remove" if self.dry_run else "Removed"
        lines = [
            *(f"{did} {finding.path}" for finding in removed),
            *(f"Kept {finding.path}: {finding.kept_because}" for finding in kept),
            f"{did} {len(removed)} workspace{'s' * (len(removed) != 1)} and the logs of {logs} run{'s' * (logs != 1)}.",
        ]
        data = {"removed": list(map(_document, removed)), "kept": list(map(_document, kept))}
        return Reply("\n".join(lines), data | {"run_logs": logs, "dry_run": self.dry_run})


def _droppable(card: Card) -> Card:
    if card.status != Status.ARCHIVED:
        raise RefusalError(f"{card.id} is {in_words(card.status)}. Finalize or discard it before dropping its work.")
    if not (card.branch or card.descendants.exclude(branch="").exists()):
        raise RefusalError(
            f"{card.id} has no worktree or branch to drop. `cockpit flow gc --dry-run` lists what is kept."
        )
    return card


def _document(finding: Finding) -> dict[str, Any]:
    return {"path": str(finding.path), "task_id": finding.card_id, "reason": finding.kept_because or None}

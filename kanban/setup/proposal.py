"""What `init` would do for a repository. Choices made by an earlier `init` are proposed again."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from kanban.models import Board, Event
from kanban.setup.engines import Installed, find_installed
from kanban.setup.manifests import Commands, propose_commands
from kanban.setup.project import Project, top_of


@dataclass(frozen=True)
class Proposal:
    values: dict[str, Any]  # The fields of the `init` command.
    installed: list[Installed]
    notes: list[str]


def propose(folder: Path, *, slug: str = "", branch: str = "", opted_in: tuple[str, ...] = ()) -> Proposal:
    root = top_of(folder)
    boards = Board.objects.filter(repository=str(root))
    board = (boards.filter(slug=slug) if slug else boards).first()
    project = Project(root, branch or (board.base_branch if board else ""))
    commands = Commands(board.setup, board.verify) if board else propose_commands(project)
    installed = find_installed(opted_in)
    notes = list(commands.notes)
    if project.has_uncommitted_changes:
        notes.append(f"Agents start from what is committed on {project.branch}, and do not see your uncommitted edits.")
    values = {
        "repository": str(root),
        "slug": slug or (board.slug if board else _free_slug(root.name)),
        "base_branch": project.branch,
        "engines": _chain(installed, board),
        "setup": commands.setup,
        "verify": commands.verify,
        "copy_files": board.copy_files if board else project.local_settings(),
    }
    return Proposal(values, installed, notes)


def _free_slug(name: str) -> str:
    stem = slugify(name.replace(".", "-"))[:56] or "project"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in candidates if not Board.objects.filter(slug=slug).exists())


def _chain(installed: list[Installed], board: Board | None) -> list[str]:
    """The last choice, if there was one, so that repeating `init` spends no money on an engine that was left out."""
    earlier = Event.objects.filter(card=None, kind="board_set_up").order_by("id")
    last = earlier.filter(board=board).last() or earlier.last()
    here = [each.program.name for each in installed]
    working = [each.program.name for each in installed if each.version and not each.program.opt_in]
    return [name for name in (last.payload["engines"] if last else []) if name in here] or working

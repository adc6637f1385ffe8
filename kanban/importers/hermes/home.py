"""The layout of a Hermes home. Nothing here writes to it."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kanban.errors import NotFoundError, RefusalError

DATABASE = "kanban.db"
DEFAULT_BOARD = "default"


@dataclass(frozen=True)
class SourceBoard:
    name: str  # Of its folder.
    database: Path
    settings_file: Path
    folder: Path  # Holds logs, attachments and workspaces.
    removed: bool = False

    @property
    def slug(self) -> str:
        """Removing a board adds the time to its folder's name."""
        return re.sub(r"-\d{9,}(-\d+)?$", "", self.name) if self.removed else self.name

    def settings(self) -> dict[str, Any]:
        if not self.settings_file.exists():
            return {}
        try:
            settings = json.loads(self.settings_file.read_bytes())
        except (ValueError, RecursionError) as error:
            raise RefusalError(f"{self.settings_file} is not JSON in UTF-8 ({error}). Mend or remove it.") from None
        if not isinstance(settings, dict):
            raise RefusalError(f"{self.settings_file} does not hold a JSON object. Mend or remove it.")
        return settings

    def names_in(self, kind: str) -> list[str]:
        folder = self.folder / kind
        return [path.name for path in folder.iterdir()] if folder.is_dir() else []

    def file(self, kind: str, *names: str) -> Path | None:
        """A plain, readable file. A name or a link that leads out of the folder is not followed."""
        top = (self.folder / kind).resolve()
        try:
            path = top.joinpath(*names).resolve()
            return path if path.is_relative_to(top) and path.is_file() and os.access(path, os.R_OK) else None
        except (OSError, ValueError, RuntimeError):
            return None


def find_home(given: Path) -> Path:
    root = given.resolve()
    if not root.exists():
        raise NotFoundError(f"There is no folder {given}. Give Hermes's home, which is usually ~/.hermes.")
    if not root.is_dir():
        hint = root.parent if root.name == DATABASE else "usually ~/.hermes"
        raise RefusalError(f"{given} is a file, not a Hermes home. Give the folder that holds {DATABASE}: {hint}.")
    if root.parent.name == "profiles" and not (root / DATABASE).exists():
        raise RefusalError(f"{given} is one profile, and boards belong to the whole home. Give {root.parent.parent}.")
    has_profiles = (root / "config.yaml").is_file() and ((root / "profiles").is_dir() or (root / "SOUL.md").exists())
    if not (boards_of(root) or has_profiles):
        inner = root / ".hermes"
        hint = f"Did you mean {inner}?" if inner.is_dir() else "Hermes's home is usually ~/.hermes."
        raise RefusalError(f"{given} is not a Hermes home: it has no {DATABASE} and no kanban/boards. {hint}")
    return root


def current_board_of(root: Path) -> str:
    """As `hermes kanban boards switch` left it."""
    choice = root / "kanban" / "current"
    return choice.read_text(errors="replace").strip() if choice.is_file() else ""


def boards_of(root: Path) -> list[SourceBoard]:
    """The default board first, and removed ones last."""
    top = root / "kanban" / "boards"
    boards = [SourceBoard(DEFAULT_BOARD, root / DATABASE, top / DEFAULT_BOARD / "board.json", root / "kanban")]
    for parent in (top, top / "_archived"):
        # Not `glob`, which takes a folder that it may not read for an empty one.
        for folder in sorted(parent.iterdir()) if parent.is_dir() else []:
            if folder.is_dir() and folder != top / DEFAULT_BOARD:
                boards.append(SourceBoard(folder.name, folder / DATABASE, folder / "board.json", folder, parent != top))
    return [board for board in boards if board.database.exists() or board.settings_file.exists()]

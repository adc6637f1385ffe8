from dataclasses import dataclass, field
from pathlib import Path


class WorkspaceError(Exception):
    """Needs a person. The message names the cause and the way forward."""

    def __init__(self, message: str, *, shared: bool = False) -> None:
        super().__init__(message)
        self.shared = shared  # Every worktree card of the board would meet it too.


class RemoteAwayError(WorkspaceError):
    """It may mend by itself, so it is worth waiting for."""


class ElsewhereError(WorkspaceError):
    """The card's folder is on another worker, to which the card is now pinned. It needs no person."""


@dataclass(frozen=True)
class Prepared:
    path: Path
    needs_setup: bool = False
    notes: str = ""  # For the agent, such as the files that it must resolve.


@dataclass(frozen=True)
class Snapshot:
    commit: str
    base_commit: str  # The merge base with the base branch.
    has_changes: bool  # Against that merge base.
    changed_files: list[str] = field(default_factory=list)

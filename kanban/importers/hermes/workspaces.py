"""Where an imported card works."""

from functools import lru_cache
from pathlib import Path

from kanban.importers.hermes.values import Values
from kanban.models import WorkspaceKind


def workspace_of(kind: str, path: str, values: Values, *, unfinished: bool, board_has_one: bool) -> tuple[str, str]:
    """Our kind and path. `board_has_one` is whether the board has a repository."""
    if kind in ("", WorkspaceKind.SCRATCH):
        return WorkspaceKind.SCRATCH.value, ""
    if kind == WorkspaceKind.WORKTREE and not path:
        if unfinished and not board_has_one:
            values.note("Wants a worktree, so its board needs `cockpit kanban boards set-default-workdir SLUG PATH`")
        return kind, ""
    folder = absolute(path)
    if kind not in WorkspaceKind.values or folder is None:
        values.note("A workspace that is unknown or not an absolute path became scratch", f"{kind}:{path}")
        return WorkspaceKind.SCRATCH.value, ""
    if kind == WorkspaceKind.DIR:
        if unfinished and not _is_folder(folder):
            values.note("Its folder is not on this machine: make it, or edit the card's workspace", str(folder))
        return kind, str(folder)
    # Hermes stores the worktree that it made, and we store the repository.
    repository = repository_around(folder)
    if repository is None and unfinished:
        values.note("Its repository is not on this machine: put it back, or edit the card's workspace", str(folder))
    return kind, str(repository or (folder.parent.parent if folder.parent.name == ".worktrees" else folder))


@lru_cache(maxsize=1000)
def absolute(path: str) -> Path | None:
    try:
        folder = Path(path).expanduser()
        return folder.resolve() if folder.is_absolute() else None
    except (OSError, RuntimeError):
        return None


def repository_around(folder: Path) -> Path | None:
    """The main checkout. A folder that has gone counts only if Hermes would have made it directly in one."""
    places = [folder, *folder.parents] if _is_folder(folder) else [folder.parent]
    if folder.parent.name == ".worktrees":
        places.append(folder.parent.parent)
    for place in places:
        marker = place / ".git"
        if _is_folder(marker):
            return place
        try:
            pointer = marker.read_text(errors="replace").removeprefix("gitdir:").strip()
        except OSError:
            continue
        main, is_linked, _ = str((place / pointer).resolve()).partition("/.git/worktrees/")
        if not is_linked or _is_folder(Path(main)):
            return Path(main) if is_linked else place
    return None


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False

"""Keeping a profile that may not change code from doing so, on any engine, without undoing anything of anyone else's.

It works on a copy of a shared folder. Its own worktree is put back after the run, with its edits kept on a ref. Where
bubblewrap can run, the project's real files are also read-only to it, so that an absolute path gets it no further.
"""

import filecmp
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from kanban.actor import DISPATCHER
from kanban.folders import home, workspaces_root
from kanban.lifecycle.events import record
from kanban.models import Card, Run
from kanban.transaction import write
from kanban.workspaces.base import Prepared, WorkspaceError
from kanban.workspaces.location import is_hands_off, location, shared_location, works_on_a_copy
from kanban.workspaces.removal import remove_tree

MAX_FILES, MAX_BYTES = 300_000, 5 << 30
NOTES = (
    "You cannot change the project's code. You can start the app and write files in your workspace, but none of them "
    "reaches the project. Name as artifacts the files that must be kept."
)

# Running an app changes these, and they are not its code.
_NOT_CODE = frozenset({".git", "__pycache__", "node_modules", ".venv", ".cache", ".pytest_cache"})
_SHARING_ALL = ("--dev-bind", "/", "/")


def make_copy(card: Card) -> Prepared:
    """Afresh for each run, so that it holds what the others have, and nothing that an earlier run did to that."""
    source, copy = shared_location(card), location(card)
    _listing(card).unlink(missing_ok=True)
    remove_tree(copy)
    copy.mkdir(parents=True)
    try:
        stamps = _copy_tree(source, copy)
    except OSError as error:
        raise WorkspaceError(f"{source} cannot be copied for {card.assignee_id}: {error}. Mend that.") from error
    _listing(card).write_text(json.dumps(stamps))
    return Prepared(copy, notes=f"It is a copy of {source}: use it in place of that path.")


def tell_of_checkout(card: Card) -> None:
    """After a run in a copy or a QA card's checkout, neither of which is ever committed."""
    if works_on_a_copy(card):
        _look_through_copy(card)
    elif card.is_qa and card.reviews and card.reviews.commit:
        from kanban.workspaces import setting_aside  # It imports this module.

        tell_of_edits(card, setting_aside.edits_to_review(card, card.reviews.commit))


def _look_through_copy(card: Card) -> None:
    """Tells which of the project's own files the run changed or deleted, and keeps only what the run wrote."""
    if not _listing(card).exists():
        return
    source, copy, stamps = shared_location(card), location(card), json.loads(_listing(card).read_text())
    touched = [name for name, stamp in stamps.items() if _is_code(Path(name)) and _stamp(copy / name) != stamp]
    tell_of_edits(card, sorted(set(touched) - set(filecmp.cmpfiles(source, copy, touched, shallow=False)[0])))
    if card.verify_command or copy.is_symlink():
        return
    _listing(card).unlink()  # First, or after a crash what goes now would count as the run's edits.
    # Walked, and not taken from the listing: the run may have put a link to the real folder in a folder's place.
    for folder, _, names in os.walk(copy, topdown=False):
        with suppress(OSError):
            for file in (Path(folder, name) for name in names):
                if stamps.get(str(file.relative_to(copy))) == _stamp(file):
                    file.unlink()
            if Path(folder) != copy:
                Path(folder).rmdir()


def _is_code(name: Path) -> bool:
    return _NOT_CODE.isdisjoint(name.parts) and name.suffix != ".log"


def tell_of_edits(card: Card, files: list[str], **more: str) -> None:
    run = card.live_run
    if files and not (run and card.events.filter(run=run, kind="edits_set_aside").exists()):
        listed = ", ".join(files[:20]) + (f" and {len(files) - 20} more" if len(files) > 20 else "")
        printable = listed.encode(errors="replace").decode()  # A file's name need not be UTF-8.
        with write():
            record(card, DISPATCHER, "edits_set_aside", run=run, reason=printable, **more)


def walled(argv: list[str], run: Run, workspace: Path, environment: dict[str, str]) -> list[str]:
    """The command line of a run's program, with the project read-only if it must be and can be."""
    card = run.card
    if card is None or run.is_planning or not is_hands_off(card):
        return argv
    # A program that is missing must be seen to be so, and not look like a fault of bubblewrap.
    if not (shutil.which(argv[0], path=environment["PATH"]) and (bubblewrap := _bubblewrap())):
        return argv
    board, work = card.board, card.reviews or card.original
    named = (board.repository, board.default_workspace.partition(":")[2], work.workspace_path)
    project = _folders([*filter(None, named), shared_location(card), workspaces_root() / "worktree"])
    user = Path(environment.get("HOME") or Path.home()).resolve()
    mounts = {folder: "--ro-bind" for folder in project if not user.is_relative_to(folder)}
    mounts |= dict.fromkeys(_folders([home(), workspace]), "--bind")
    binds = (word for path in sorted(mounts) for word in (mounts[path], str(path), str(path)))
    return [bubblewrap, *_SHARING_ALL, *binds, "--chdir", str(workspace), "--", *argv]


@cache
def _bubblewrap() -> str | None:
    program = shutil.which("bwrap")
    works = program and subprocess.run([program, *_SHARING_ALL, "true"], capture_output=True).returncode == 0
    return program if works else None


def _folders(paths: Iterable[str | Path]) -> list[Path]:
    return [Path(path).resolve() for path in paths if Path(path).is_dir()]


def _copy_tree(source: Path, copy: Path) -> dict[str, list[int] | None]:
    """Links stay links, and sockets and pipes are left out. Returns the stamp of each file."""
    stamps, files, size, data_folder = {}, 0, 0, home().resolve()
    pending = [Path()] if source.is_dir() else []
    while pending:
        inside = pending.pop()
        for entry in list(os.scandir(source / inside)):
            name = inside / entry.name
            if entry.is_symlink():
                (copy / name).symlink_to(Path(entry.path).readlink())
            elif entry.is_dir() and Path(entry.path).resolve() != data_folder:
                (copy / name).mkdir()
                pending.append(name)
            elif entry.is_file():
                files, size = files + 1, size + entry.stat().st_size
                if files > MAX_FILES or size > MAX_BYTES:
                    raise WorkspaceError(
                        f"A profile that may not change code works on a copy of {source}, which has more than "
                        f"{MAX_FILES:,} files or {MAX_BYTES >> 30} GiB. Give the card a smaller folder, or a worktree."
                    )
                shutil.copy2(entry.path, copy / name)
                stamps[str(name)] = _stamp(copy / name)
    return stamps


def _stamp(file: Path) -> list[int] | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def _listing(card: Card) -> Path:
    return location(card).with_name("copied.json")

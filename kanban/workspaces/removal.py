import logging
import secrets
import shutil
import stat
import threading
from pathlib import Path

from kanban.folders import home

logger = logging.getLogger(__name__)

_TRASH = ".trash"


def throw_away(path: Path) -> None:
    """It is gone from its place at once. Deleting a large tree can take minutes, which no lock's holder can spare."""
    (trash := home() / _TRASH).mkdir(exist_ok=True)
    try:
        moved = path.rename(trash / secrets.token_hex(8))
    except OSError:  # It is absent, or on another disk.
        remove_tree(path)
        return
    # As with any thread, a command's process waits for one that it started, and a server that is stopping does not.
    threading.Thread(target=_delete, args=[moved], name="trash").start()


def empty_trash() -> None:
    for left in (home() / _TRASH).glob("*"):
        _delete(left)


def _delete(path: Path) -> None:
    try:
        remove_tree(path)
    except FileNotFoundError:
        pass  # Another thread is at it too.
    except OSError as error:
        logger.warning("%s is no longer needed, but cannot be deleted: %s", path, error)


def remove_tree(path: Path) -> None:
    """A link is removed, never followed. Read-only folders, which some build tools leave, go too."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        _unlock(path)
        shutil.rmtree(path)


def _unlock(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for child in folder.iterdir():
        if not child.is_symlink() and child.is_dir():
            _unlock(child)

import shutil
import stat
from pathlib import Path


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

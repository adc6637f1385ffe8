"""Where `backup` and `export` may write."""

from pathlib import Path

from kanban.errors import RefusalError
from kanban.folders import home


def archive_target(file: str, *, overwrite: bool, own_folder: str = "") -> Path:
    """`own_folder` names the one place in the data folder that may hold it."""
    target, data = Path(file).parent.resolve() / Path(file).name, home().resolve()
    if not target.parent.is_dir():
        raise RefusalError(f"There is no folder {target.parent}. Make it, or choose another FILE.")
    if target.exists() and not target.is_file():
        raise RefusalError(f"{target} is not a file. Give the name of the archive to write.")
    if target.is_relative_to(data) and not (own_folder and target.parent == data / own_folder):
        raise RefusalError(f"{target} is inside the data folder that is being copied. Choose a place outside it.")
    if (target.exists() or target.is_symlink()) and not overwrite:
        raise RefusalError(f"{target} already exists. Choose another FILE, or add --overwrite.")
    return target

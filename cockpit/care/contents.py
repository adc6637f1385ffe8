"""What in the data folder belongs in a backup, and under which name."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from cockpit.home import SOCKET_NAME
from kanban.dispatch.health import DAMAGE_NOTE
from kanban.folders import home

# In the archive.
DATABASE = "database"
FILES = "files"
BRANCHES = "branches"

# In the data folder.
AUTOMATIC = "backups"
SET_ASIDE = "set-aside"
RESTORE_NOTE = ".restore-unfinished"
MOVE_NOTE = ".moved-to-postgresql"

# Whatever is not named here is backed up, so that a new kind of file cannot be forgotten.
_STAYS_WITH_THE_FOLDER = (
    *("cockpit.sqlite3*", "*.lock", "locks", ".*", SOCKET_NAME, DAMAGE_NOTE),
    *("address", "apps", "bin", "checks", "clones", "machine-id", "lost+found", AUTOMATIC, SET_ASIDE),
)


def is_carried(name: str, *, with_files: bool) -> bool:
    """Whether this entry of the data folder goes into a backup, and is replaced by a restore."""
    stays = any(fnmatchcase(name, pattern) for pattern in _STAYS_WITH_THE_FOLDER)
    return not stays and (with_files or name.endswith(".key"))


def carried(*, with_files: bool) -> list[Path]:
    return sorted(path for path in home().iterdir() if is_carried(path.name, with_files=with_files))


def stamp() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")

"""Fetching an organization's files, from its folder or from a commit. Other files in the folder are left alone."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kanban.errors import RefusalError

if TYPE_CHECKING:
    from kanban.workspaces.repository import Repository

ROOT_FILE = "organization.yaml"
MAX_FILES = 1000
MAX_BYTES = 100_000

_NAME = r"[^/.][^/]*"
_SCOPE = rf"(domains/{_NAME}/(roles/{_NAME}/)?)?"
_FILE = re.compile(rf"{_SCOPE}({_NAME}\.ya?ml|tools/{_NAME}\.ya?ml|skills/{_NAME}(\.md|/SKILL\.md))", re.IGNORECASE)
_FOLDER = re.compile(rf"domains(/{_NAME}(/roles(/{_NAME})?)?)?|{_SCOPE}(tools|skills(/{_NAME})?)", re.IGNORECASE)
_GIT_LINK = "120000"


@dataclass(frozen=True)
class Unreadable:
    problem: str


# By path within the folder.
Files = dict[str, bytes | Unreadable]

_LINK = Unreadable("It is a link, which could change without review. Put the real one here.")
_TOO_LARGE = Unreadable(f"It is larger than the limit of {MAX_BYTES:,} bytes. Shorten it.")


def is_read(name: str) -> bool:
    """Whether loading looks at this path within the folder."""
    return bool(_FILE.fullmatch(name) or _FOLDER.fullmatch(name))


def from_folder(folder: Path) -> Files:
    try:
        if not (folder / ROOT_FILE).exists():
            raise RefusalError(f"There is no {ROOT_FILE} in {folder}. Give the folder that holds it.")
        found: Files = {}
        for name, path in _walk(folder, ""):
            _check_count(len(found))
            found[name] = _LINK if path.is_symlink() else _read(path)
    except OSError as error:
        raise RefusalError(f"{error.filename} cannot be read: {error.strerror}. Mend that, and try again.") from None
    return found


def from_tree(repository: "Repository", tree: str) -> Files:
    found: Files = {}
    for entry in repository.names("ls-tree", "-r", "-l", "-z", tree):
        facts, _, name = entry.partition("\t")
        mode, kind, blob, size = facts.split()
        if mode == _GIT_LINK and is_read(name):
            found[name] = _LINK
        elif kind == "blob" and _FILE.fullmatch(name):
            _check_count(len(found))
            words = ("cat-file", "blob", blob)
            output = None if int(size) > MAX_BYTES else repository.attempt(*words)
            if output and output.status:
                raise repository.fault(words, output)
            found[name] = output.raw if output else _TOO_LARGE
    return found


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.iterdir()):
        name = prefix + os.fsencode(path.name).decode(errors="replace")
        if path.is_symlink():
            if is_read(name):
                yield name, path
        elif path.is_dir() and _FOLDER.fullmatch(name):
            yield from _walk(path, f"{name}/")
        elif path.is_file() and _FILE.fullmatch(name):
            yield name, path


def _read(path: Path) -> bytes | Unreadable:
    return _TOO_LARGE if path.stat().st_size > MAX_BYTES else path.read_bytes()


def _check_count(count: int) -> None:
    if count >= MAX_FILES:
        raise RefusalError(f"The organization has more than the limit of {MAX_FILES:,} files. Remove some.")

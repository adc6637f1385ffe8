"""The file of a backup: a gzipped tar with `manifest.json` first and `checksums.json` last."""

import contextlib
import gzip
import hashlib
import io
import json
import os
import stat
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel

from kanban.errors import RefusalError

FORMAT = 1
MANIFEST = "manifest.json"
CHECKSUMS = "checksums.json"
_CHUNK = 1024 * 1024
_MAX_MANIFEST_BYTES = 4 * _CHUNK


class Manifest(BaseModel):
    product: Literal["hermes-cockpit"]
    format: int
    version: str
    made_at: str
    engine: str
    migrations: list[tuple[str, str]]
    has_files: bool  # False for the backup before a migration, which changes no file.
    of_cluster: bool = False
    machine: str = ""  # The id of the data folder whose files it has.


class _Heading(BaseModel):
    """What the manifest of every format has."""

    product: Literal["hermes-cockpit"]
    format: int
    version: str


class Writer:
    def __init__(self, tar: tarfile.TarFile, spool: Path) -> None:
        self._tar = tar
        self._spool = spool
        self.checksums: dict[str, str] = {}
        self.unreadable: list[str] = []

    def add_bytes(self, name: str, content: bytes) -> None:
        self._add_content(_entry(name, tarfile.REGTYPE, 0o600, time.time()), io.BytesIO(content), len(content))

    def add_path(self, name: str, path: Path, skip: Callable[[str], bool] = lambda name: False) -> None:
        """A file, a link or a whole folder. Links are stored as links. Sockets, pipes and devices are left out."""
        self._add(name, str(path), None, skip)

    def _add(self, name: str, path: str, folder: int | None, skip: Callable[[str], bool]) -> None:
        if skip(name):
            return
        # Live runs go on changing their files, so each is opened from its open folder, and may have gone.
        try:
            kind = os.stat(path, dir_fd=folder, follow_symlinks=False).st_mode
            if stat.S_ISLNK(kind):
                entry = _entry(name, tarfile.SYMTYPE, 0o777, time.time())
                entry.linkname = os.readlink(path, dir_fd=folder)
                self._add_content(entry, io.BytesIO(), 0)
            elif stat.S_ISDIR(kind) or stat.S_ISREG(kind):
                opened = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                try:
                    self._add_opened(name, opened, skip)
                finally:
                    os.close(opened)
        except (FileNotFoundError, PermissionError) as error:
            if error.filename != path:  # The backup's own files are at fault.
                raise
            if isinstance(error, PermissionError):
                self.unreadable.append(name)

    def _add_opened(self, name: str, opened: int, skip: Callable[[str], bool]) -> None:
        facts = os.fstat(opened)
        if stat.S_ISDIR(facts.st_mode):
            self._add_content(_entry(name, tarfile.DIRTYPE, facts.st_mode, facts.st_mtime), io.BytesIO(), 0)
            for child in sorted(os.listdir(opened)):
                self._add(f"{name}/{child}", child, opened, skip)
        else:
            with open(opened, "rb", closefd=False) as file:
                self._add_content(_entry(name, tarfile.REGTYPE, facts.st_mode, facts.st_mtime), file, facts.st_size)

    def _add_content(self, entry: tarfile.TarInfo, source: IO[bytes], at_most: int) -> None:
        # Copied first, as a tar states a file's size before its content, and the file may shrink meanwhile.
        with tempfile.SpooledTemporaryFile(32 * _CHUNK, dir=str(self._spool)) as copy:
            self.checksums[entry.name] = _copy(entry, source, copy, at_most)
            entry.size = copy.tell()
            copy.seek(0)
            self._tar.addfile(entry, copy)


@contextlib.contextmanager
def writing(target: Path, manifest: Manifest) -> Iterator[Writer]:
    """The target appears whole or not at all, and only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".cockpit-backup-", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with tarfile.open("", "w:gz", file, compresslevel=1) as tar:
                writer = Writer(tar, target.parent)
                writer.add_bytes(MANIFEST, manifest.model_dump_json(indent=2).encode())
                yield writer
                writer.add_bytes(CHECKSUMS, json.dumps(writer.checksums, indent=0).encode())
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def read_manifest(file: Path) -> Manifest:
    try:
        with tarfile.open(file, "r:gz") as tar:
            first = tar.next()
            content = tar.extractfile(first) if first and first.name == MANIFEST and first.isfile() else None
            text = content.read(_MAX_MANIFEST_BYTES) if content else b""
        heading = _Heading.model_validate_json(text)
        if heading.format > FORMAT:
            raise RefusalError(f"{file} was made by a newer Hermes Cockpit ({heading.version}). Install that one.")
        return Manifest.model_validate_json(text)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError):
        raise RefusalError(f"{file} is not a backup of a cockpit. Give a file that `cockpit backup` wrote.") from None
    except OSError as error:
        raise RefusalError(f"Cannot read {file}: {error.strerror}. Give a file that `cockpit backup` wrote.") from None


def unpack(file: Path, into: Path) -> None:
    """Into an empty folder. It returns only if the backup is whole and as it was written."""
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            found = _extract(tar, into)
            while stream.read(_CHUNK):  # Gzip checks its own sum at the very end.
                pass
        if not found.pop(CHECKSUMS, None):
            raise ValueError("it has no checksums")
        stated = dict(json.loads((into / CHECKSUMS).read_bytes()))
        if wrong := sorted(name for name in stated.keys() | found.keys() if stated.get(name) != found.get(name)):
            raise ValueError(f"{wrong[0]} does not match its checksum")
    except EOFError:
        raise _damaged(file, "it was cut short") from None
    except (tarfile.TarError, zlib.error, gzip.BadGzipFile, ValueError, TypeError) as error:
        raise _damaged(file, str(error)) from None


def _extract(tar: tarfile.TarFile, into: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    # Only a folder that this very archive made can be written into, so no name and no link leads outside.
    folders = {"": into}
    for entry in tar:
        parent, _, leaf = entry.name.rpartition("/")
        if parent not in folders or leaf in ("", ".", "..") or entry.name.startswith("/") or entry.name in found:
            raise ValueError(f"{entry.name} is not a place inside the backup")
        path = folders[parent] / leaf
        if entry.isfile() and (content := tar.extractfile(entry)):
            with path.open("xb") as copy:
                found[entry.name] = _copy(entry, content, copy, entry.size)
            path.chmod(entry.mode & 0o777)
            os.utime(path, (entry.mtime, entry.mtime))
            continue
        if entry.isdir():
            path.mkdir(mode=entry.mode & 0o777 | 0o700)
            folders[entry.name] = path
        elif entry.issym():
            path.symlink_to(entry.linkname)
        else:
            raise ValueError(f"{entry.name} is not a file, a folder or a link")
        found[entry.name] = _copy(entry, io.BytesIO(), io.BytesIO(), 0)
    return found


def _entry(name: str, kind: bytes, mode: int, changed: float) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.mtime = kind, mode & 0o777, int(changed)
    return entry


def _copy(entry: tarfile.TarInfo, source: IO[bytes], target: IO[bytes], at_most: int) -> str:
    """Returns the entry's checksum, which covers its kind, its mode and where it links to as well."""
    checksum = hashlib.sha256(b"%b %o %b\0" % (entry.type, entry.mode, os.fsencode(entry.linkname)))
    while chunk := source.read(min(_CHUNK, at_most)):
        checksum.update(chunk)
        at_most -= target.write(chunk)
    return checksum.hexdigest()


def _damaged(file: Path, cause: str) -> RefusalError:
    return RefusalError(f"The backup {file} is damaged: {cause}. Nothing was changed. Use another backup.")

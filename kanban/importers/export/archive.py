"""An export as a ZIP archive, or as the folder that unpacking one gives."""

import contextlib
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from kanban.errors import NotFoundError, RefusalError
from kanban.importers.export import format

_AGAIN = "Copy it again, or make a new one with `cockpit export`."
_NEWER = "Upgrade this cockpit to the version that wrote it."


@dataclass(frozen=True)
class Archive:
    path: Path
    names: set[str]
    open: Callable[[str], IO[bytes]]

    def fault(self, what: str) -> RefusalError:
        return RefusalError(f"{self.path} is cut short or damaged: {what}. {_AGAIN}")

    def manifest(self) -> format.Manifest:
        content: Any = None
        if format.MANIFEST in self.names:
            with self.open(format.MANIFEST) as file:
                try:
                    content = json.load(file)
                except (ValueError, RecursionError) as error:
                    raise self.fault(f"{format.MANIFEST} is not JSON in UTF-8 ({error})") from None
        if not isinstance(content, dict) or content.get("format") != format.PRODUCT:
            raise _not_an_export(self.path)
        if (version := content.get("version")) != format.VERSION:
            raise RefusalError(
                f"{self.path} is in version {version!r:.20} of the export format, and this cockpit reads version "
                f"{format.VERSION}. {_NEWER}"
            )
        try:
            manifest = format.Manifest.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            raise self.fault(f"in {format.MANIFEST}, {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        if unknown := [label for label, rows in manifest.rows.items() if rows and label not in format.EXPORTED]:
            raise RefusalError(f"{self.path} has the table {unknown[0][:70]}, which is unknown here. {_NEWER}")
        return manifest

    def rows(self, label: str, expected: int) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each with where it is."""
        name, found = format.table_file(label), 0
        if name in self.names:
            with self.open(name) as lines:
                for number, line in enumerate(lines, start=1):
                    if line.isspace():
                        continue
                    where = f"{name}, line {number}"
                    try:
                        row = json.loads(line.decode("utf-8-sig"))
                    except (ValueError, RecursionError) as error:
                        raise self.fault(f"{where} is not JSON in UTF-8 ({error})") from None
                    if not isinstance(row, dict):
                        raise self.fault(f"{where} is not a JSON object")
                    found += 1
                    yield where, row
        if found != expected:
            raise self.fault(f"{name} has {found:,} rows, and {format.MANIFEST} says {expected:,}")


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Archive]:
    if path.is_dir():
        if not (path / format.MANIFEST).is_file():
            raise _not_an_export(path)
        names = {str(each.relative_to(path)) for each in path.rglob("*") if each.is_file() and not each.is_symlink()}
        yield Archive(path, names, lambda name: (path / name).open("rb"))
        return
    if not path.is_file():
        raise NotFoundError(f"There is no file {path}. Give one that `cockpit export` wrote.")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise _not_an_export(path)
        try:
            with zipfile.ZipFile(file) as archive:
                yield Archive(path, set(archive.namelist()), archive.open)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise RefusalError(f"{path} is cut short or damaged ({error}). {_AGAIN}") from None


def _not_an_export(path: Path) -> RefusalError:
    return RefusalError(
        f"{path} is not something that `cockpit export` wrote. A Hermes home takes `cockpit import hermes PATH`, "
        "and a backup `cockpit restore FILE`."
    )

"""What a run printed, a page at a time. A page costs the same whatever the size of the log."""

import mmap
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from kanban.dispatch.kept import Kept, LogFollower, as_text, log_parts, possible_parts
from kanban.folders import home, run_folder
from kanban.masking import Masker
from kanban.models import Run, StoredFile
from kanban.models.imported import IMPORTED_MACHINE
from kanban.redaction import masker, redact_chunks
from kanban.storage.blocks import Content
from profiles.engines import engine_named
from profiles.engines.base import Entry

MAX_ITEMS = 200
MAX_TEXT = 6000
_MAX_HEADLINE = 200
# A page also ends when it has this much to show, or has cost this much to read.
_MAX_PAGE_TEXT = 150_000
_MAX_LINES_READ = 5000
_MAX_BYTES_READ = 4 * 1024 * 1024

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_Bytes = mmap.mmap | bytes | Content

# In the order of a run's steps: its name, its label, the step's folder and the stream.
_LOGS = (
    ("setup", "Setup", "setup", "stdout"),
    ("agent", "Agent", "agent", "stdout"),
    ("stderr", "Agent's stderr", "agent", "stderr"),
    ("verify", "Verify", "verify", "stdout"),
    ("base-setup", "Setup of the base", "base-setup", "stdout"),
    ("base-verify", "Verify of the base", "base-verify", "stdout"),
)


@dataclass(frozen=True)
class Log:
    name: str
    label: str
    folder: Path
    stream: str
    engine: str = ""  # Empty for plain output.
    # Its keeper masked it, unless it was imported or a secret was set later.
    masker: Callable[[], Masker] = Masker
    stored: tuple[StoredFile, ...] = ()  # Among several machines: its parts, oldest first.

    @property
    def parts(self) -> list[Path]:
        return log_parts(self.folder, self.stream)

    @property
    def exists(self) -> bool:
        return bool(self.stored if settings.COCKPIT_CLUSTER else self.parts)

    @property
    def size(self) -> int:
        with _opened(self) as parts:
            return sum(len(part.data) for part in parts)


@dataclass(frozen=True)
class Item:
    kind: str  # That of an `Entry`, "output" for a plain line, or "gap".
    text: str
    detail: str = ""
    clipped: bool = False

    @property
    def first_line(self) -> str:
        return self.text.strip().partition("\n")[0][:_MAX_HEADLINE]

    @property
    def folds(self) -> bool:
        return bool(self.detail) or self.first_line != self.text.strip()

    @property
    def unfolded(self) -> str:
        return f"{self.text}\n\n{self.detail}".strip("\n")


@dataclass(frozen=True)
class Page:
    """`start` and `end` are cursors, which stay good while the log grows and rotates."""

    items: list[Item]
    start: str
    end: str
    has_earlier: bool
    has_later: bool


class _Part(NamedTuple):
    inode: int  # A part is renamed as it ages, so this is what a cursor names. A stored one has its id.
    data: _Bytes
    end: int  # Where its last finished line ends.


class _Place(NamedTuple):
    part: int
    offset: int


def logs_of(run: Run) -> list[Log]:
    """Those that exist. Standard error counts only if something was written to it."""
    folder = run_folder(run.id)
    stored = {home() / file.name: file for file in run.stored_logs.all()} if settings.COCKPIT_CLUSTER else {}
    for file in stored.values():
        file.growing &= run.ended_at is None  # Its worker may have gone without a last word.
    logs = (
        Log(
            name,
            label,
            folder / step,
            stream,
            run.engine if name == "agent" and run.machine_id != IMPORTED_MACHINE else "",
            masker,
            tuple(stored[path] for path in possible_parts(folder / step, stream) if path in stored),
        )
        for name, label, step, stream in _LOGS
    )
    return [log for log in logs if log.exists and (log.stream != "stderr" or log.size)]


def read_page(log: Log, *, before: str = "", after: str | None = None) -> Page:
    """By default the end of the log. An empty `after` means its start, and so does a cursor to a dropped part."""
    entries = engine_named(log.engine).entries if log.engine else None
    with _opened(log) as parts:
        if not parts:
            return Page([], "", "", False, False)
        first, last = _Place(0, 0), _Place(len(parts) - 1, parts[-1].end)
        forward = after is not None
        origin = (_locate(parts, after or "") or first) if forward else (_locate(parts, before) or last)
        groups, reached = _gather(parts, origin, entries, log.masker(), forward=forward)
        start, end = (origin, reached) if forward else (reached, origin)
        return Page(
            [item for group in (groups if forward else reversed(groups)) for item in group],
            f"{parts[start.part].inode}-{start.offset}",
            f"{parts[end.part].inode}-{end.offset}",
            has_earlier=next(_lines_before(parts, start), None) is not None,
            has_later=next(_lines_after(parts, end), None) is not None,
        )


def raw_chunks(log: Log) -> Generator[bytes, None, None]:
    # The secrets are read now, as the chunks may be drawn where there is no database.
    return _masked_chunks(log, log.masker())


def _masked_chunks(log: Log, using: Masker) -> Generator[bytes, None, None]:
    with _opened(log) as parts:
        size = 1024 * 1024
        chunks = (part.data[offset : offset + size] for part in parts for offset in range(0, len(part.data), size))
        yield from filter(None, redact_chunks(chunks, using))


def plain(text: str) -> str:
    """Without what only a terminal understands. Of a line that redraws itself, the last drawing stays."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _ESCAPE.sub("", text).split("\n"))
    return _CONTROL.sub("", "\n".join(lines))


@contextmanager
def _opened(log: Log) -> Iterator[list[_Part]]:
    if log.stored:
        yield [_stored_part(file) for file in log.stored]
        return
    growing = Kept(log.folder, mark=0).is_live
    with ExitStack() as stack:
        parts: dict[int, _Part] = {}
        for path in log.parts:
            with suppress(FileNotFoundError), path.open("rb") as file:
                status = os.fstat(file.fileno())
                data: mmap.mmap | bytes = b""
                if status.st_size:
                    data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
                unfinished = growing and path.suffix == ".log"
                parts[status.st_ino] = _Part(status.st_ino, data, data.rfind(b"\n") + 1 if unfinished else len(data))
        yield list(parts.values())


def _stored_part(file: StoredFile) -> _Part:
    data = Content(file)
    return _Part(file.id, data, data.rfind(b"\n", 0, file.size) + 1 if file.growing else file.size)


def _locate(parts: list[_Part], cursor: str) -> _Place | None:
    if match := re.fullmatch(r"([0-9]{1,20})-([0-9]{1,12})", cursor):
        for index, part in enumerate(parts):
            if part.inode == int(match[1]):
                offset = int(match[2])
                return _Place(index, part.end if offset >= part.end else part.data.rfind(b"\n", 0, offset) + 1)
    return None


def _lines_after(parts: list[_Part], place: _Place) -> Iterator[tuple[int, int, int]]:
    for index in range(place.part, len(parts)):
        part, start = parts[index], place.offset if index == place.part else 0
        while start < part.end:
            end = part.data.find(b"\n", start, part.end) + 1 or part.end
            yield index, start, end
            start = end


def _lines_before(parts: list[_Part], place: _Place) -> Iterator[tuple[int, int, int]]:
    for index in range(place.part, -1, -1):
        end = place.offset if index == place.part else parts[index].end
        while end > 0:
            start = parts[index].data.rfind(b"\n", 0, end - 1) + 1
            yield index, start, end
            end = start


def _gather(
    parts: list[_Part], origin: _Place, entries: Callable[[str], list[Entry]] | None, using: Masker, *, forward: bool
) -> tuple[list[list[Item]], _Place]:
    """The items of each line that fits the page, in the order of reading, and the place where reading stopped."""
    groups: list[list[Item]] = []
    reached, count, shown, read = origin, 0, 0, 0
    for index, start, end in (_lines_after if forward else _lines_before)(parts, origin):
        items = _items(parts[index].data, start, end, entries, using)
        if len(parts) == 3 and (index, start) == (1, 0):
            items = [Item("gap", "A long log keeps only its start and its end, so output may be missing here."), *items]
        groups.append(items)
        reached = _Place(index, end if forward else start)
        count, read = count + len(items), read + end - start
        shown += sum(len(item.text) + len(item.detail) for item in items)
        if count >= MAX_ITEMS or shown >= _MAX_PAGE_TEXT or read >= _MAX_BYTES_READ or len(groups) >= _MAX_LINES_READ:
            break
    return groups, reached


def _items(
    data: _Bytes, start: int, end: int, entries: Callable[[str], list[Entry]] | None, using: Masker
) -> list[Item]:
    if entries is None or end - start > LogFollower.MAX_LINE:
        return [_item(using, "output", as_text(data[start : min(end, start + 8 * MAX_TEXT)]).removesuffix("\n"))]
    found = entries(as_text(data[start:end]).removesuffix("\n"))
    return [_item(using, entry.kind, entry.text, entry.detail) for entry in found[:MAX_ITEMS]]


def _item(using: Masker, kind: str, text: str, detail: str = "") -> Item:
    clipped = max(len(text), len(detail)) > MAX_TEXT
    # Masked before it is cut, which could leave half a secret, and without the colours that could hide one.
    text, detail = (using.text(plain(each[: 2 * MAX_TEXT]))[:MAX_TEXT] for each in (text, detail))
    return Item(kind, text, detail, clipped)

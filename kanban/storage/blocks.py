"""A file's bytes in the database. Nothing here is news, so none of it takes the write lock."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from django.db import transaction
from django.utils import timezone

from kanban.models import StoredBlock, StoredFile

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Small, as a live log's last block is written again each time that it grows.
BLOCK_BYTES = 32 * 1024
_AT_ONCE = 8
_WRITTEN_AT_ONCE = 64


def save(name: str, source: BinaryIO, run_id: int | None = None) -> None:
    """Whole or not at all, in place of any file of that name."""
    with transaction.atomic():
        StoredFile.objects.filter(name=name).delete()
        extend(StoredFile.objects.create(name=name, run_id=run_id), source)


def extend(file: StoredFile, source: BinaryIO) -> None:
    """Stores what `source` has gained, and the row's other fields. The caller has a transaction."""
    number = file.size // BLOCK_BYTES
    file.size = source.seek(number * BLOCK_BYTES)
    file.blocks.filter(number__gte=number).delete()
    while chunk := source.read(_WRITTEN_AT_ONCE * BLOCK_BYTES):
        starts = range(0, len(chunk), BLOCK_BYTES)
        StoredBlock.objects.bulk_create(
            StoredBlock(file=file, number=(file.size + at) // BLOCK_BYTES, data=chunk[at : at + BLOCK_BYTES])
            for at in starts
        )
        file.size += len(chunk)
        if len(chunk) % BLOCK_BYTES:
            break  # What a live log has gained since would not start at a block.
    file.changed_at = timezone.now()
    file.save()


class Content:
    """Reads like `bytes`, and loads only the blocks that are looked at."""

    def __init__(self, file: StoredFile) -> None:
        self._file = file
        self._stretches: dict[int, bytes] = {}

    def __len__(self) -> int:
        return self._file.size

    def __getitem__(self, span: slice) -> bytes:
        start, end, _ = span.indices(len(self))
        return b"".join(data[max(0, start - at) : end - at] for at, data in self._between(start, end))

    def find(self, byte: bytes, start: int, end: int) -> int:
        places = ((at, data.find(byte, max(0, start - at), end - at)) for at, data in self._between(start, end))
        return next((at + place for at, place in places if place >= 0), -1)

    def rfind(self, byte: bytes, start: int, end: int) -> int:
        stretches = self._between(start, end, backwards=True)
        places = ((at, data.rfind(byte, max(0, start - at), end - at)) for at, data in stretches)
        return next((at + place for at, place in places if place >= 0), -1)

    def _between(self, start: int, end: int, *, backwards: bool = False) -> Iterator[tuple[int, bytes]]:
        size = _AT_ONCE * BLOCK_BYTES
        places = range(start - start % size, end, size)
        for at in reversed(places) if backwards else places:
            if at not in self._stretches:
                if len(self._stretches) > 4:
                    del self._stretches[next(iter(self._stretches))]
                first = at // BLOCK_BYTES
                blocks = self._file.blocks.filter(number__range=(first, first + _AT_ONCE - 1)).order_by("number")
                self._stretches[at] = b"".join(blocks.values_list("data", flat=True))
            yield at, self._stretches[at]


class _Reader(io.RawIOBase):
    def __init__(self, file: StoredFile) -> None:
        self._file, self._content, self._place = file, Content(file), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._content[self._place : self._place + len(view)]
        if not data and self._place < self._file.size:
            raise FileNotFoundError(f"{self._file.name} was deleted while it was being read.")
        view[: len(data)] = data
        self._place += len(data)
        return len(data)


def reader(file: StoredFile) -> BinaryIO:
    return io.BufferedReader(_Reader(file), _AT_ONCE * BLOCK_BYTES)

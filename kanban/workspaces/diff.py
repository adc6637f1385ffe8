"""What a card changed, read from git's objects. It takes no lock, writes nothing, and runs no configured program."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Literal

from kanban.models import Card, Landing, WorkspaceKind
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import Repository, repository_of

PAGE_ROWS = 500
MAX_LINE_BYTES = 2000
MAX_FILE_BYTES = 20 * 1024 * 1024

_PATIENCE_SECONDS = 60
_SUBMODULE = "160000"
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_DIFF = ("diff-tree", "-r", "-z", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}


@dataclass(frozen=True)
class Change:
    """One file. A side that does not exist has an empty mode and blob."""

    number: int  # Its place among the changes between its two commits.
    status: str
    path: str
    old_path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str
    binary: bool = True
    added: int = 0
    removed: int = 0
    size: int = 0  # Of its larger side, in bytes, if it has lines.

    @property
    def blobs(self) -> list[str]:
        return [blob for blob in (self.old_blob, self.new_blob) if blob and self.has_lines]

    @property
    def is_submodule(self) -> bool:
        return _SUBMODULE in (self.old_mode, self.new_mode)

    @property
    def has_lines(self) -> bool:
        return bool(self.added or self.removed) and not self.is_submodule


@dataclass(frozen=True)
class Row:
    kind: Literal["hunk", "context", "added", "removed", "note"]
    text: str
    old: int | None = None
    new: int | None = None
    clipped: bool = False


@dataclass(frozen=True)
class Comparison:
    repository: Repository
    old: str
    new: str
    changes: tuple[Change, ...]
    # Since the last review, the base was merged in, so a file that both changed shows the base's lines too.
    base_moved: bool = False


def reviewed_work(card: Card) -> Card:
    """A follow-up and a reviewer's card have no commits of their own."""
    return card.reviews or card.original


def compare(card: Card, *, since_review: bool = False) -> Comparison | None:
    """None if nothing has been committed for the card."""
    work = reviewed_work(card)
    if work.workspace_kind != WorkspaceKind.WORKTREE or not work.commit:
        return None
    repository = repository_of(work)
    base = _merge_base(work, repository)
    whole = Comparison(repository, base, work.commit, changes_between(repository.path, base, work.commit))
    if not (since_review and work.reviewed_commit):
        return whole
    earlier = work.reviewed_commit
    repository.obtain(earlier)
    changes = changes_between(repository.path, earlier, work.commit)
    earlier_base = _fork(repository, earlier, base)
    if earlier_base != base:
        own = (*whole.changes, *changes_between(repository.path, earlier_base, earlier))
        paths = {path for change in own for path in (change.path, change.old_path)}
        changes = tuple(change for change in changes if change.path in paths)
    return Comparison(repository, earlier, work.commit, changes, base_moved=earlier_base != base)


@lru_cache(maxsize=32)
def changes_between(folder: Path, old: str, new: str) -> tuple[Change, ...]:
    """Between two commits, given by their full ids. That never changes, so it is remembered."""
    repository = Repository(folder)
    output = _read(repository, *_DIFF, "--raw", "--numstat", "--no-abbrev", old, new)
    words = iter(output.split(b"\0")[:-1])
    changes, counted = list[Change](), 0
    # Git lists every file, and then gives the counts of each in the same order.
    for word in words:
        if word.startswith(b":"):
            *sides, letter = word[1:].decode().split()
            old_mode, new_mode, old_blob, new_blob = (side if side.strip("0") else "" for side in sides)
            paths = [next(words).decode(errors="backslashreplace") for _ in range(2 if letter[0] == "R" else 1)]
            status = _STATUSES.get(letter[0], "modified")
            changes.append(Change(len(changes), status, paths[-1], paths[0], old_mode, new_mode, old_blob, new_blob))
        else:
            added, removed, path = word.split(b"\t", 2)
            if added != b"-":
                changes[counted] = replace(changes[counted], binary=False, added=int(added), removed=int(removed))
            counted += 1
            if not path:  # A rename's two paths follow.
                next(words), next(words)
    blobs = [blob for change in changes for blob in change.blobs]
    listed = _read(repository, "cat-file", "--batch-check=%(objectsize)", "--buffer", lines=blobs).split()
    sizes = dict(zip(blobs, map(int, listed), strict=True))
    return tuple(replace(change, size=max((sizes[blob] for blob in change.blobs), default=0)) for change in changes)


def rows_of(repository: Repository, change: Change, start: int = 0) -> tuple[list[Row], bool]:
    """One page of a file's rows, and whether more follow. Blobs are named by id, so no path reaches git."""
    if not change.has_lines:
        return [], False
    if change.size > MAX_FILE_BYTES:
        return [
            Row("note", f"At {change.size / 2**20:,.0f} MB this file is too large to show. Read it with git.")
        ], False
    if len(blobs := change.blobs) == 2:
        options = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=3")
        rows = _patch_rows(_read(repository, "diff", *options, *blobs))
    else:
        rows = _whole_rows(_read(repository, "cat-file", "blob", *blobs), added=bool(change.new_blob))
    page = list(islice(rows, start, start + PAGE_ROWS + 1))
    return page[:PAGE_ROWS], len(page) > PAGE_ROWS


def _merge_base(work: Card, repository: Repository) -> str:
    """With the base as it is now, or for work that has landed, as it was just before."""
    branch = work.base_branch or work.board.base_branch
    patterns = (f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
    listed = repository.git("for-each-ref", "--format=%(objectname) %(refname)", *patterns)
    tips = [line.split()[0] for line in listed.splitlines() if line.endswith(f"/{branch}")]
    base = _fork(repository, work.commit, work.base_commit, *tips)
    if base != work.commit:
        return base
    landing = Landing.objects.filter(card=work, commit=work.commit).exclude(merge_commit="").first()
    if before := landing and repository.resolve(f"{landing.merge_commit}^2") and f"{landing.merge_commit}^":
        base = _fork(repository, work.commit, work.base_commit, before)
    return work.base_commit if base == work.commit else base


def _patch_rows(output: bytes) -> Iterator[Row]:
    old = new = -1
    for line, clipped in _lines(output):
        sign, text = line[:1], line[1:]
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            yield Row("hunk", line)
        elif old < 0:
            continue
        elif sign == "\\":
            yield Row("note", "No newline at the end of the file")
        elif sign == "+":
            yield Row("added", text, None, new, clipped)
            new += 1
        elif sign == "-":
            yield Row("removed", text, old, None, clipped)
            old += 1
        else:
            yield Row("context", text, old, new, clipped)
            old, new = old + 1, new + 1


def _whole_rows(output: bytes, *, added: bool) -> Iterator[Row]:
    for number, (text, clipped) in enumerate(_lines(output), 1):
        yield Row("added", text, None, number, clipped) if added else Row("removed", text, number, None, clipped)


def _lines(output: bytes) -> Iterator[tuple[str, bool]]:
    for line in BytesIO(output):
        text = line.removesuffix(b"\n")
        yield text[:MAX_LINE_BYTES].decode(errors="replace"), len(text) > MAX_LINE_BYTES


def _read(repository: Repository, *words: str, lines: Iterable[str] = ()) -> bytes:
    output = repository.attempt(*words, lines=lines, timeout=_PATIENCE_SECONDS)
    if output.status:
        raise WorkspaceError(
            f"The changes cannot be read from {repository.source}. Their commits may have been deleted from it. "
            f"Git says: {output.complaint or 'they have no history in common.'}"
        )
    return output.raw


def _fork(repository: Repository, commit: str, *others: str) -> str:
    return _read(repository, "merge-base", commit, *others).decode().strip()

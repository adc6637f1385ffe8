"""What the engines that print one JSON event a line have in common."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from profiles.engines.base import Engine, Entry, Failure, Report, how_it_ended, storable

MAX_DENIED = 20
_MAX_ENTRY = 20_000
# Beyond any real count or price, and within what the database's columns hold.
_MAX_COUNT, _MAX_AMOUNT = 10**13, 10**7
# How programs and shells exit over a bad flag, a bad configuration or a missing interpreter.
_REFUSALS_TO_START = (1, 2, 126, 127)


class Json:
    """A value of any shape. Asking for a part that it lacks, or for the wrong type, gives an empty answer."""

    def __init__(self, value: object = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, line: str) -> "Json":
        try:
            return cls(json.loads(line))
        except (ValueError, RecursionError):
            return cls()

    def __getitem__(self, key: str) -> "Json":
        return Json(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Json"]:
        """A list's items, or an object's values."""
        parts = list(self.value.values()) if isinstance(self.value, dict) else self.value
        return map(Json, parts if isinstance(parts, list) else [])

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def count(self) -> int | None:
        return self.value if type(self.value) is int and 0 <= self.value < _MAX_COUNT else None

    @property
    def amount(self) -> float | None:
        return self.value if isinstance(self.value, int | float) and 0 <= self.value < _MAX_AMOUNT else None

    @property
    def shown(self) -> str:
        try:
            return self.text or (json.dumps(self.value, ensure_ascii=False) if self.value else "")
        except RecursionError:
            return ""

    @property
    def content(self) -> str:
        """The words of a tool's reply, which is a string or a list of blocks."""
        return self.text or "\n".join(block["text"].text for block in self if block["text"].text)


class StreamEngine(Engine):
    title: str

    def read(self, line: str, report: Report) -> None:
        self.take(Json.parse(line), report)

    def entries(self, line: str) -> list[Entry]:
        event = Json.parse(line)
        # A launcher's banner, or a line that was cut short.
        found = self.describe(event) if isinstance(event.value, dict) else [Entry("result", line.rstrip())]
        return [Entry(each.kind, _fit(each.text), _fit(each.detail)) for each in found if each.text.strip()]

    def conclude(self, report: Report, exit_code: int, stderr: str) -> None:
        if report.failure:
            return
        if exit_code != 0:
            never_began = not report.session and exit_code in _REFUSALS_TO_START
            fail(
                report,
                Failure.SETUP if never_began else Failure.ERROR,
                f"{self.title} {how_it_ended(exit_code)}. {stderr}",
            )
        elif not report.memory.get("finished"):
            fail(report, Failure.ERROR, f"{self.title} exited without finishing its turn. {stderr}")
        elif report.memory.get("refused"):
            fail(report, Failure.DENIED, "\n".join(report.denied))

    @abstractmethod
    def take(self, event: Json, report: Report) -> None: ...

    @abstractmethod
    def describe(self, event: Json) -> Iterable[Entry]: ...


def fail(report: Report, failure: Failure, error: str, *, hopeless: bool = False) -> None:
    report.failure, report.error, report.hopeless = failure, error.strip(), hopeless


def recover(report: Report) -> None:
    """The model has answered, so the errors before it have passed."""
    if report.failure != Failure.SETUP:
        report.failure, report.error, report.hopeless, report.resets_at = None, "", False, None


def deny(report: Report, call: str, remedy: str, *, certain: bool = True) -> None:
    """A denial that is only inferred from a command's output is shown, and never fails the run."""
    text = f"Denied: {_fit(call, 300)}. {remedy}"
    if text not in report.denied and len(report.denied) < MAX_DENIED:
        report.denied.append(text)
    if certain:
        report.memory["refused"] = True


def total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


@dataclass(frozen=True)
class Conversations:
    """Where an engine keeps its conversations. Resuming one that is no longer there would fail the run."""

    home: str
    pattern: str
    moved_by: str = ""  # The variable that names another home.

    def find(self, session: str, environment: dict[str, str]) -> Path | None:
        folder = Path(environment.get(self.moved_by) or Path(environment.get("HOME") or Path.home(), self.home))
        return next(folder.glob(self.pattern.format(session)), None) if re.fullmatch(r"\w[\w-]*", session) else None


def _fit(text: str, limit: int = _MAX_ENTRY) -> str:
    return storable(text[:limit]) + "…" * (len(text) > limit)

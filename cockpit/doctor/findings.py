from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

MAX_OF_A_KIND = 10


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "fault"]
    text: str
    fix: str = ""


@dataclass(frozen=True)
class Probe:
    """A look that may be slow, such as one at a program. It runs in a thread, without the database."""

    subject: str
    look: Callable[[], Iterable[Finding]]


Check = Callable[[], Iterable[Finding | Probe]]


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, fix: str) -> Finding:
    return Finding("warning", text, fix)


def fault(text: str, fix: str) -> Finding:
    return Finding("fault", text, fix)


def some(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first few, so that a large board gives a short answer."""
    for number, finding in enumerate(findings):
        if number == MAX_OF_A_KIND:
            yield Finding(finding.level, "There are more of this kind.", "Mend these, and check again.")
            return
        yield finding

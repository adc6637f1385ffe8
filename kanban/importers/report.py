import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

_PROGRESS_SECONDS = 2


class Report:
    """What an import or an export did, and everything that it changed or left out."""

    def __init__(self, tell: Callable[[str], None] = lambda text: None) -> None:
        self.counts: Counter[str] = Counter()
        self.notes: defaultdict[str, list[str]] = defaultdict(list)
        self.paused: list[str] = []  # Boards that the import paused.
        self.current_board = ""  # The one that Hermes's commands used by default, if this import brought it.
        self._tell = tell
        self._told_at = time.monotonic()

    def note(self, what: str, subject: str) -> None:
        """Subjects with the same `what` are listed together."""
        self.notes[what].append(subject)

    def step(self, text: str) -> None:
        self._told_at = time.monotonic()
        self._tell(text)

    def progress(self, what: str, done: int, total: int) -> None:
        if time.monotonic() - self._told_at > _PROGRESS_SECONDS:
            self.step(f"{what}: {done:,} of {total:,}")

    def lines(self) -> Iterator[str]:
        for what, subjects in self.notes.items():
            yield f"{what}:"
            yield from (f"  {' '.join(subject.splitlines())}" for subject in subjects)
            yield ""

    def totals(self) -> str:
        return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in self.counts.items() if count)

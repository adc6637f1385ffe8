"""The end of what a card's runs printed, as plain text."""

from collections.abc import Iterator

from kanban.models import Card
from kanban.queries.transcript import Item, logs_of, read_page


def log_of(card: Card, max_bytes: int) -> str:
    """It reads from the end, so it costs the same however long the logs are."""
    pieces, size = [], 0
    for line in _lines_from_the_end(card):
        pieces.append(f"{line}\n".encode())
        size += len(pieces[-1])
        if size >= max_bytes:
            break
    return b"".join(reversed(pieces))[-max_bytes:].decode(errors="ignore")


def _lines_from_the_end(card: Card) -> Iterator[str]:
    for run in card.runs.order_by("-id"):
        if run.error:
            yield f"--- run {run.id} ended as {run.outcome or run.failure}: {run.error}"
        for log in reversed(logs_of(run)):
            page = read_page(log)
            yield from map(_line, reversed(page.items))
            while page.has_earlier:
                page = read_page(log, before=page.start)
                yield from map(_line, reversed(page.items))
            yield f"--- run {run.id}, {run.profile}: {log.label.lower()}"


def _line(item: Item) -> str:
    text = item.unfolded + ("…" if item.clipped else "")
    return text if item.kind in ("output", "message") else f"[{item.kind}] {text}"

"""Needs as one short message."""

from collections import Counter
from dataclasses import dataclass

from kanban.folders import public_url
from kanban.notifications.needs import KINDS, Need

MAX_LISTED = 8
# Chat services read mentions and disguised links out of plain text, and a card's text may be an agent's.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "@\u200b", "]": "]\u200b"})


@dataclass(frozen=True)
class Message:
    title: str
    body: str


def for_a_service(needs: list[Need]) -> Message:
    url = public_url()
    if len(needs) == 1:
        lines = [_line(needs[0].detail, 500), f"Board {needs[0].board}: {url}{needs[0].path}"]
        return Message(_heading(needs[0]).translate(_INERT), "\n\n".join(filter(None, lines)).translate(_INERT))
    items = [f"{_heading(need)} ({need.board})\n{url}{need.path}" for need in needs[:MAX_LISTED]]
    if len(needs) > MAX_LISTED:
        items.append(f"And {len(needs) - MAX_LISTED} more:\n{url}/")
    return Message(f"{len(needs)} things need you", "\n\n".join(items).translate(_INERT))


def for_a_browser(needs: list[Need]) -> dict[str, str]:
    if len(needs) == 1:
        return {"title": _heading(needs[0]), "body": _line(needs[0].detail, 200), "path": needs[0].path}
    counts = ", ".join(f"{kind}: {count}" for kind, count in Counter(KINDS[need.kind][0] for need in needs).items())
    return {"title": f"{len(needs)} things need you", "body": counts, "path": "/"}


def _heading(need: Need) -> str:
    return f"{KINDS[need.kind][0]}: {_line(need.title, 90)}"


def _line(text: str, length: int) -> str:
    line = "".join(filter(str.isprintable, " ".join(text[: 4 * length].split())))
    return line if len(line) <= length else f"{line[: length - 1]}…"

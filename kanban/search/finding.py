"""From what was typed to ranked cards."""

import re
import unicodedata
from dataclasses import dataclass

from kanban.models import Card, Comment, Run, Status
from kanban.prepared import prepared
from kanban.queries.unindexed import unindexed
from kanban.search.excerpts import Excerpt, Marker, fold
from kanban.search.index import dialect

MAX_WORDS = 12
MAX_QUERY = 300
# Only the newest matches are ranked, so that a word in every card costs no more than a rare one.
CANDIDATES = 300
_ID = re.compile(r"(?:\b|_)t_([0-9a-f]{1,8})\b|\A([0-9a-f]{8})\Z")

_ranked_by = prepared(
    lambda ids: Card.objects.filter(id__in=ids).values_list("id", "title", "status", "board__archived")
)
_cards = prepared(lambda ids: Card.objects.filter(id__in=ids))
_comments = prepared(lambda ids: Comment.objects.filter(id__in=ids).values_list("id", "body"))
_summaries = prepared(lambda ids: Run.objects.filter(id__in=ids).values_list("id", "summary"))


@dataclass(frozen=True)
class Hit:
    card: Card
    title: Excerpt
    snippet: Excerpt  # Empty when only the title or the id matched.
    where: str  # "id", "title", "summary", "body", "result" or "comment".


def find(text: str, *, board: str | None = None, limit: int = 20) -> list[Hit]:
    """Cards named by id, then those with every word in the title, then those with every word in one text.

    Any text is a valid query. `board` is a slug; without one, archived boards are left out.
    """
    text = unicodedata.normalize("NFC", "".join(each if each.isprintable() else " " for each in text[:MAX_QUERY]))
    words = [word for word in dict.fromkeys(text.split()) if any(map(str.isalnum, word))][:MAX_WORDS]
    if not words or (board and not board.isprintable()):
        return []
    found: dict[str, tuple[str, ...]] = dict.fromkeys(_named(text, board, limit), ("id", ""))
    for prefixes, in_title in dict.fromkeys([(1, True), (len(words), True), (len(words), False)]):
        if len(found) < limit:
            entries = dialect().newest(words, prefixes, board, in_title=in_title, limit=max(CANDIDATES, limit))
            # A card's own text is preferred to its comments.
            own_texts = [row for row in entries if row[1] == "card"]
            sources = {row[0]: row[1:] for row in [*reversed(entries), *own_texts]}
            for card_id in _ranked([row[0] for row in entries], words, board, in_title=in_title):
                found.setdefault(card_id, ("title", "") if in_title else sources[card_id])
    return _hits(dict(list(found.items())[:limit]), Marker(words))


def _named(text: str, board: str | None, limit: int) -> list[str]:
    """An id may be cut short, lack its `t_`, or be inside an address."""
    match = _ID.search(text.strip().lower())
    if match is None:
        return []
    start = f"t_{match[1] or match[2]}"
    cards = Card.objects.filter(id__range=(start, start.ljust(10, "f")))
    cards = cards.filter(unindexed(board=board)) if board else cards
    return list(cards.order_by("id").values_list("id", flat=True)[:limit])


def _ranked(card_ids: list[str], words: list[str], board: str | None, *, in_title: bool) -> list[str]:
    typed = fold(" ".join(words))
    ranks = {}
    for card_id, title, status, board_archived in _ranked_by(card_ids):
        if board or not board_archived:
            folded = fold(title) if in_title else ""
            ranks[card_id] = (
                folded != typed,
                status == Status.ARCHIVED,
                not folded.startswith(typed),
                typed not in folded,
            )
    return sorted((card_id for card_id in dict.fromkeys(card_ids) if card_id in ranks), key=ranks.__getitem__)


def _hits(found: dict[str, tuple[str, ...]], marker: Marker) -> list[Hit]:
    def ids(wanted: str) -> list[int]:
        return [int(source_id) for source, source_id in found.values() if source == wanted]

    cards = {card.id: card for card in _cards(found)}
    comments, summaries = dict(_comments(ids("comment"))), dict(_summaries(ids("run")))
    hits = []
    for card_id, (source, source_id) in found.items():
        if (card := cards.get(card_id)) is None:
            continue
        texts = {}
        if source == "card":
            texts = {"summary": card.summary, "body": card.body, "result": card.result}
        elif source == "comment":
            texts = {"comment": comments.get(int(source_id), "")}
        elif source == "run":
            texts = {"summary": summaries.get(int(source_id), "")}
        matches = ((name, excerpt) for name, text in texts.items() if (excerpt := marker.around_first(text)))
        where, snippet = next(matches, (next(iter(texts), source), Excerpt()))
        hits.append(Hit(card, marker.whole(card.title), snippet, where))
    return hits

"""The cards that a conversation may bear on, found by the rarer words of what was said."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from django.db.models import QuerySet

from kanban.models import Card, Lane, Status
from kanban.search.index import dialect
from kanban.search.sources import UNSPACED

CARD_ID = re.compile(r"\bt_[0-9a-f]{8}\b")
MAX_WORDS = 24
MAX_CARDS = 8
_CANDIDATES = 100
_TITLE_WEIGHT = 3
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|(?:(?![{UNSPACED}])[^\W_]){{3,40}}")
_ENDING = re.compile(r"(?<=\w{4})(ing|ed|es|s)$")
# A small board has too few cards for the counts to tell that these say nothing.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """about add after all also and any are been before but can could does for from get has have how into its just
        let like make more need needs new not now one only our out please should some than that the their them then
        there these they this ticket too use want wants was were what when where which who why will with would yes you
        your""",
    )
)


def find(texts: Iterable[str], board: str, among: QuerySet[Card]) -> list[Card]:
    """Those that are named by id come first. The first `texts` are the ones whose words count most surely."""
    text = "\n".join(texts)
    scores: dict[str, float] = dict.fromkeys(CARD_ID.findall(text)[:MAX_CARDS], math.inf)
    matches: Counter[str] = Counter()
    for word in _words(CARD_ID.sub(" ", text)):
        for in_title, weight in ((True, _TITLE_WEIGHT), (False, 1)):
            found = {row[0] for row in dialect().newest([word], 1, board, in_title=in_title, limit=_CANDIDATES)}
            for card_id in found:
                scores[card_id] = scores.get(card_id, 0) + weight / math.log2(1 + len(found))
                matches[card_id] += weight
    # One word of a card's text is chance.
    likely = [card_id for card_id in scores if matches[card_id] > 1 or scores[card_id] == math.inf]
    tickets = among.filter(lane=Lane.FOUNDERS, reviews=None, reworks=None)
    states = dict(tickets.filter(id__in=likely).values_list("id", "status"))
    best = sorted(states, key=lambda each: (-scores[each], states[each] == Status.ARCHIVED, each))[:MAX_CARDS]
    cards = Card.objects.in_bulk(best)
    return [cards[card_id] for card_id in best]


def _words(text: str) -> list[str]:
    """Without their endings, as each is looked up as the start of a word."""
    stems = (_ENDING.sub("", word) for word in _WORD.findall(text.lower()) if word not in _COMMON)
    return list(dict.fromkeys(stems))[:MAX_WORDS]

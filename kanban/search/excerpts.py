"""Showing where a text matched."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from kanban.search.sources import MAX_INDEXED, UNSPACED

_BEFORE, _LENGTH = 50, 180


@dataclass(frozen=True)
class Excerpt:
    """Plain text as a string, and escaped with its matches in <mark> as `html`."""

    text: str = ""
    marks: tuple[tuple[int, int], ...] = ()

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def html(self) -> SafeString:
        parts, position = [], 0
        for start, end in self.marks:
            parts += [escape(self.text[position:start]), "<mark>", escape(self.text[start:end]), "</mark>"]
            position = end
        return mark_safe("".join([*parts, escape(self.text[position:])]))


class Marker:
    def __init__(self, words: list[str]) -> None:
        parts = {part for word in words for part in re.findall(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+", fold(word))}
        at_a_start = rf"(?:(?<![^\W_{UNSPACED}])|(?=[{UNSPACED}]))"
        choices = "|".join(map(re.escape, sorted(parts, key=len, reverse=True))) or "(?!)"
        self.pattern = re.compile(f"{at_a_start}(?:{choices})")

    def whole(self, text: str) -> Excerpt:
        return Excerpt(text, tuple(match.span() for match in self.pattern.finditer(fold(text))))

    def around_first(self, text: str) -> Excerpt | None:
        match = self.pattern.search(fold(text[:MAX_INDEXED]))
        if match is None:
            return None
        start = max(0, match.start() - _BEFORE)
        if start:
            start = text.find(" ", start, match.start()) + 1 or start
        shown = " ".join(text[start : start + _LENGTH].split())
        return self.whole("…" * (start > 0) + shown + "…" * (start + _LENGTH < len(text)))


def fold(text: str) -> str:
    """In lower case and without accents, letter for letter, so that a position in it is one in the text."""
    return text.lower() if text.isascii() else "".join(map(_fold_letter, text))


@lru_cache(maxsize=8192)
def _fold_letter(letter: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", letter))
    return (base if all("\u0300" <= mark <= "\u036f" for mark in marks) else letter).lower()[0]

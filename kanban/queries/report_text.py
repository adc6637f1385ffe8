"""A report as Markdown, in which what people and agents wrote stays text."""

import re
from collections.abc import Iterator

from kanban.queries.report import Item, Report

# An underscore inside a word, as in a card's id, means nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>~|$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def markdown_of(report: Report) -> str:
    lines = [f"# {_text(report.title)}", "", report.period]
    for section in report.sections:
        listed = list(_lines(section.items, section.more))
        lines += ["", f"## {section.heading}", "", *(listed or ["Nothing."])]
    return "\n".join(lines)


def _lines(items: list[Item], more: int, indent: str = "") -> Iterator[str]:
    for item in items:
        yield f"{indent}- {f'{item.card_id}: ' if item.card_id else ''}{_text(item.title)}"
        for fact in item.facts:
            parts = [f"{fact.label}:", _text(fact.text), fact.command and f"`{fact.command}`"]
            yield f"{indent}  - {' '.join(filter(None, parts))}"
        yield from _lines(item.items, item.more, f"{indent}  ")
    if more:
        yield f"{indent}- and {more:,} more"


def _text(words: str) -> str:
    """On one line, and never at its start, so that no block can begin."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))

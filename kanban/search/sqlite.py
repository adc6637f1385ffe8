"""The index on SQLite: FTS5, in plain SQL so that any connection can write.

`search_entry` numbers the entries, because VACUUM may renumber the rows of a table whose key is text.
"""

import re
from collections.abc import Iterator

from django.db import connection

from kanban.search.sources import CARD, SOURCES, UNSPACED, Source

LIST_TRIGGERS = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'search_*'"
# An entry's board is one more word of it, which starts with a private-use letter so that nothing typed matches it.
_BOARD_MARK = "\ue000"
_PIECE = 200


def drop_trigger(name: str) -> str:
    return f"DROP TRIGGER {name}"


def schema(edition: str) -> Iterator[str]:
    yield from (f"DROP TABLE IF EXISTS search_{name}" for name in ("entry", "title", "text"))
    yield """CREATE TABLE search_entry (
        id INTEGER PRIMARY KEY, source TEXT, source_id TEXT, card_id TEXT, board TEXT, UNIQUE (source, source_id))"""
    for name in ("title", "text"):
        yield f"""CREATE VIRTUAL TABLE search_{name} USING fts5(
            words, tokenize = 'unicode61 remove_diacritics 2', prefix = '1 2 3', columnsize = 0)"""
    for source in SOURCES:
        start, table = f"CREATE TRIGGER search_{edition}_{source.name}", source.table
        add, remove = "; ".join(_add(source)), "; ".join(_remove(source))
        yield f"{start}_added AFTER INSERT ON {table} BEGIN {add}; END"
        yield f"{start}_removed AFTER DELETE ON {table} BEGIN {remove}; END"
        yield f"""{start}_changed AFTER UPDATE OF {", ".join(source.columns)} ON {table}
            WHEN {source.changed} BEGIN {remove}; {add}; END"""
        yield from _add(source, every_row=True)


def newest(words: list[str], prefixes: int, board: str | None, *, in_title: bool, limit: int) -> list[tuple[str, ...]]:
    phrases = ['"{}"'.format(re.sub(f"([{UNSPACED}])", r" \1 ", word).replace('"', " ")) for word in words]
    wanted = [*phrases[:-prefixes], *(f"{phrase}*" for phrase in phrases[-prefixes:])]
    if board:
        wanted.append(f'"{_BOARD_MARK}{board.encode().hex()}"')
    table = "search_title" if in_title else "search_text"
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT card_id, source, source_id FROM search_entry WHERE id IN (
                SELECT rowid FROM {table} WHERE {table} MATCH %s ORDER BY rowid DESC LIMIT %s) ORDER BY id DESC""",
            [" ".join(wanted), limit],
        )
        return list(cursor.fetchall())


def _add(source: Source, *, every_row: bool = False) -> Iterator[str]:
    rows, order = (f"FROM {source.table} AS new", f"ORDER BY {source.dated_by}") if every_row else ("", "")
    yield f"""INSERT INTO search_entry (source, source_id, card_id, board)
        SELECT '{source.name}', new.id, new.{source.card}, {source.board("new")} {rows}
        WHERE {source.text("new")} <> '' {order}"""
    entries = f"{rows} CROSS JOIN" if every_row else "FROM"
    for name, text in _texts(source).items():
        yield f"""INSERT INTO search_{name} (rowid, words)
            SELECT entry.id, {_spaced(text)} || ' {_BOARD_MARK}' || hex(entry.board) {entries} search_entry AS entry
            WHERE entry.{_entry_of(source, "new")} ORDER BY entry.id"""


def _remove(source: Source) -> Iterator[str]:
    for name in _texts(source):
        yield f"DELETE FROM search_{name} WHERE rowid = (SELECT id FROM search_entry WHERE {_entry_of(source, 'old')})"
    yield f"DELETE FROM search_entry WHERE {_entry_of(source, 'old')}"


def _texts(source: Source) -> dict[str, str]:
    return {"text": source.text("new")} | ({"title": "new.title"} if source is CARD else {})


def _entry_of(source: Source, row: str) -> str:
    return f"source = '{source.name}' AND source_id = CAST({row}.id AS TEXT)"


def _spaced(text: str) -> str:
    """With spaces around each unspaced letter. It goes piece by piece, as `substr` reads from a text's start."""
    return f"""CASE WHEN {text} NOT GLOB '*[{UNSPACED}]*' THEN {text} ELSE (
        WITH RECURSIVE pieces (piece, later) AS (
            SELECT '', {text} UNION ALL
            SELECT substr(later, 1, {_PIECE}), substr(later, {_PIECE + 1}) FROM pieces WHERE later <> '')
        SELECT group_concat((
            WITH RECURSIVE letters (done, rest) AS (
                SELECT '', piece UNION ALL
                SELECT done || CASE WHEN rest GLOB '[{UNSPACED}]*' THEN ' ' || substr(rest, 1, 1) || ' '
                    ELSE substr(rest, 1, 1) END, substr(rest, 2) FROM letters WHERE rest <> '')
            SELECT done FROM letters WHERE rest = ''), '') FROM pieces) END"""

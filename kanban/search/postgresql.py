"""The index on PostgreSQL: tsvector columns under GIN. It needs no extension."""

from collections.abc import Iterator

from django.db import connection

from kanban.search.sources import CARD, SOURCES, UNSPACED, Source

LIST_TRIGGERS = """SELECT tgname FROM pg_trigger WHERE tgname ~ '^search_' AND pg_table_is_visible(tgrelid)"""


def drop_trigger(name: str) -> str:
    source = name.split("_")[2]
    return f"DROP TRIGGER {name} ON kanban_{source}"


def schema(edition: str) -> Iterator[str]:
    yield "DROP TABLE IF EXISTS search_entry"
    yield """CREATE TABLE search_entry (id bigserial PRIMARY KEY, source text, source_id text, card_id text,
        board text, title tsvector, words tsvector, UNIQUE (source, source_id))"""
    # Punctuation goes first, or the parser would keep a path or an address as one word.
    yield rf"""CREATE OR REPLACE FUNCTION search_fold(text) RETURNS text IMMUTABLE LANGUAGE sql AS $$
        SELECT regexp_replace(regexp_replace(
            lower(normalize(regexp_replace(normalize($1, NFD), '[\u0300-\u036f]', '', 'g'), NFC) {_collation()}),
            '[^[:alnum:]]+', ' ', 'g'), '([{UNSPACED}])', ' \1 ', 'g') $$"""
    yield """CREATE OR REPLACE FUNCTION search_phrase(text, text) RETURNS tsquery IMMUTABLE LANGUAGE sql AS $$
        SELECT coalesce(nullif(phraseto_tsquery('simple', search_fold($1))::text, '') || $2, '')::tsquery $$"""
    for source in SOURCES:
        function, table, own = f"search_{source.name}", source.table, f"source = '{source.name}'"
        yield f"""CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF TG_OP = 'TRUNCATE' THEN DELETE FROM search_entry WHERE {own}; RETURN NULL; END IF;
            IF TG_OP <> 'INSERT' THEN DELETE FROM search_entry WHERE {own} AND source_id = old.id::text; END IF;
            IF TG_OP <> 'DELETE' THEN {_add(source)}; END IF;
            RETURN NULL; END $$"""
        start, call = f"CREATE TRIGGER search_{edition}_{source.name}", f"EXECUTE FUNCTION {function}()"
        yield f"{start}_added AFTER INSERT OR DELETE ON {table} FOR EACH ROW {call}"
        yield f"{start}_removed AFTER TRUNCATE ON {table} {call}"
        yield f"""{start}_changed AFTER UPDATE OF {", ".join(source.columns)} ON {table}
            FOR EACH ROW WHEN ({source.changed}) {call}"""
        yield _add(source, every_row=True)
    yield "CREATE INDEX ON search_entry (board, id)"
    yield from (f"CREATE INDEX ON search_entry USING gin ({column})" for column in ("title", "words"))


def newest(words: list[str], prefixes: int, board: str | None, *, in_title: bool, limit: int) -> list[tuple[str, ...]]:
    endings = [""] * (len(words) - prefixes) + [":*"] * prefixes
    wanted = " && ".join(f"search_phrase(%s, '{ending}')" for ending in endings)
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT card_id, source, source_id FROM search_entry
            WHERE {"title" if in_title else "words"} @@ ({wanted}) {"AND board = %s" if board else ""}
            ORDER BY id DESC LIMIT %s""",
            [*words, *([board] if board else []), limit],
        )
        return list(cursor.fetchall())


def _add(source: Source, *, every_row: bool = False) -> str:
    rows, order = (f"FROM {source.table} AS new", f"ORDER BY new.{source.dated_by}") if every_row else ("", "")
    title = "to_tsvector('simple', search_fold(new.title))" if source is CARD else "NULL"
    return f"""INSERT INTO search_entry (source, source_id, card_id, board, title, words)
        SELECT '{source.name}', new.id, new.{source.card}, {source.board("new")}, {title},
            to_tsvector('simple', search_fold({source.text("new")})) {rows} WHERE {source.text("new")} <> '' {order}"""


def _collation() -> str:
    """Under the C locale only ASCII has letters, so Unicode's rules are used wherever the server has them."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'")
        return 'COLLATE "und-x-icu"' if cursor.fetchone() else ""

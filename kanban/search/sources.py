"""What is indexed, on either database. Each row of a source is one entry."""

from dataclasses import dataclass

# Thai and Lao, Burmese, Khmer, kana, Han and Hangul put no space around a word, so each letter is indexed as one.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
# PostgreSQL refuses an entry of over a megabyte, and would refuse the row with it.
MAX_INDEXED = 100_000


@dataclass(frozen=True)
class Source:
    name: str
    card: str
    columns: tuple[str, ...]
    dated_by: str = "created_at"

    @property
    def table(self) -> str:
        return f"kanban_{self.name}"

    def text(self, row: str) -> str:
        joined = " || ' ' || ".join(f"{row}.{column}" for column in self.columns)
        return f"substr({joined}, 1, {MAX_INDEXED})"

    @property
    def changed(self) -> str:
        return " OR ".join(f"old.{column} <> new.{column}" for column in self.columns)

    def board(self, row: str) -> str:
        # Never from the cards' table: SQLite cannot remake a table that another one's trigger names.
        if self is CARD:
            return f"{row}.board_id"
        return f"(SELECT board FROM search_entry WHERE source = 'card' AND source_id = {row}.card_id)"


CARD = Source("card", "id", ("title", "summary", "body", "wanted", "context", "result"))
SOURCES = (CARD, Source("run", "card_id", ("summary",), "started_at"), Source("comment", "card_id", ("body",)))

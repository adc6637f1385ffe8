"""Finding cards by their words."""

from typing import Annotated

from pydantic import Field

from kanban import search
from kanban.actor import Actor
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Name, Text
from kanban.queries import documents
from kanban.queries.lookup import find_board


class Search(Command):
    """Find cards by their id, or by words in their title, body, comments or summaries. The best come first."""

    verb = "search"
    writes = False

    text: Annotated[Text, Arg("The words, or their beginnings.", metavar="TEXT", positional=True)]
    board: Annotated[Name | None, Arg("One board. Left out, it means all.", picks="board")] = None
    limit: Annotated[int, Field(ge=1, le=200), Arg("At most this many.", metavar="N")] = 20

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor).slug if self.board else None
        hits = search.find(self.text, board=board, limit=self.limit)
        lines = []
        for hit in hits:
            lines.append(f"{hit.card.id}  {hit.card.status:<10}  {hit.card.board_id}  {hit.card.title}")
            if hit.snippet:
                lines.append(f"    {hit.where}: {hit.snippet}")
        data = [documents.card_document(hit.card) | {"matched": hit.where, "snippet": hit.snippet.text} for hit in hits]
        return Reply("\n".join(lines) or "No card matches.", data)

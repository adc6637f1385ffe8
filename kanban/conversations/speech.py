"""A reply, put together from what its engine prints."""

import re
import string

from kanban.flow.fields import MAX_TEXT
from kanban.masking import Masker
from profiles.engines.base import Engine

_OF_A_KEY = string.ascii_letters + string.digits + string.punctuation
_TOO_LONG = "\n\n[The reply was cut here, as it is too long.]"
_TOOLS = {"propose_ticket": "Drafting the ticket", "show": "Reading a card", "list": "Looking through the board"}


class Speech:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._whole = ""
        self._pieces = ""  # Of the message that is being written. The whole of it then takes their place.
        self.doing = ""

    def hear(self, line: str) -> None:
        if piece := self._engine.piece(line):
            self._pieces, self.doing = (self._pieces + piece)[: 2 * MAX_TEXT], "Writing"
            return
        for entry in self._engine.entries(line):
            if entry.kind == "message":
                self._whole, self._pieces = f"{self._whole}{entry.text.strip()}\n\n"[: 2 * MAX_TEXT], ""
            elif entry.kind == "tool":
                self.doing = _TOOLS.get(entry.text.partition(" ")[0].removeprefix("kanban_"), "Reading")
            elif entry.kind == "error":
                # The engine starts that message again.
                self._pieces = ""

    def text(self, masker: Masker) -> str:
        """Masked as a whole, since the log's masking misses a secret that came in pieces."""
        text = masker.text(re.sub("[\0\ud800-\udfff]", "\ufffd", self._whole + self._pieces.lstrip("\n")))
        if self._pieces:
            text = _without_half_a_secret(text, masker)
        return text.rstrip() if len(text) <= MAX_TEXT else text[:MAX_TEXT] + _TOO_LONG


def _without_half_a_secret(text: str, masker: Masker) -> str:
    text = text.rstrip(_OF_A_KEY)
    before, header, rest = text.rpartition("-----BEGIN")
    if header and "PRIVATE KEY" in rest[:60] and "-----END" not in rest:
        text = before
    for secret in (each.decode(errors="replace") for each in masker.secrets):
        starts = (secret[:end] for end in range(len(secret) - 1, 0, -1) if secret[end - 1] not in _OF_A_KEY)
        text = text.removesuffix(next(filter(text.endswith, starts), ""))
    return text

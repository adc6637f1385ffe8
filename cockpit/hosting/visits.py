"""One request to an app's host name, and what the browser says about where it will be shown."""

import re
from dataclasses import dataclass
from typing import Any

from cockpit.front import header
from kanban.hosting import addresses
from profiles.capabilities import BROWSER_MARK


@dataclass(frozen=True)
class Visit:
    scope: Any
    card_id: str
    is_for_frame: bool  # For our page around the app, which has a name of its own so that the app cannot script it.
    app_origin: str
    frame_origin: str

    @property
    def target(self) -> str:
        query = self.scope["query_string"]
        return str((self.scope["raw_path"] + (query and b"?" + query)).decode("latin-1"))

    @property
    def would_fill_a_tab(self) -> bool:
        return self._destination == "document" and BROWSER_MARK not in header(self.scope, "user-agent")

    @property
    def is_in_frame(self) -> bool:
        return self._destination == "iframe"

    @property
    def opens_it(self) -> bool:
        """A program or an agent's browser asks for a page. What a page fetches does not undo a stop."""
        return self.scope["type"] == "http" and self._destination in ("", "document")

    @property
    def _destination(self) -> str:
        return header(self.scope, "sec-fetch-dest")


def visit_to(label: str, scope: Any) -> Visit | None:
    card_id = addresses.card_named_by(label)
    rest = header(scope, "host").lower().removeprefix(label)
    if card_id is None or not re.fullmatch(r"[\w.-]+(:\d+)?", rest) or not scope["raw_path"].startswith(b"/"):
        return None
    start = f"{addresses.scheme()}://{label.removesuffix(addresses.FRAME_SUFFIX)}"
    is_for_frame = label.endswith(addresses.FRAME_SUFFIX)
    return Visit(scope, card_id, is_for_frame, start + rest, start + addresses.FRAME_SUFFIX + rest)

"""In an ordinary chat: tools that make and follow cards here, with the profile's own narrow token."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from . import board
from .commands import LINK_NAME
from .tools import replace_tools

SCHEMAS_NAME = "chat-tools.json"


def register(ctx: Any) -> None:
    """The schemas are read from a file, so that a chat starts whether or not the cockpit is up."""
    link = json.loads(Path(__file__).with_name(LINK_NAME).read_bytes())
    if Path(link["chat_token"]).exists():
        schemas = json.loads(Path(__file__).with_name(SCHEMAS_NAME).read_bytes())
        replace_tools(ctx, schemas, partial(_request, link), hide_others=True)


def _request(link: dict[str, str], path: str, body: dict[str, Any]) -> Any:
    """Both are read each time, as a gateway outlives a change of either."""
    try:
        token = Path(link["chat_token"]).read_text(encoding="utf-8")
    except OSError:
        raise board.BoardError("This chat's access has ended. `cockpit hermes connect --chat` gives it back.") from None
    try:
        address = Path(link["data_folder"], "address").read_text(encoding="utf-8")
    except OSError:
        raise board.BoardError("The cockpit is not running. `cockpit serve` starts it.") from None
    return board.send(address, token, path, body, patience=0)

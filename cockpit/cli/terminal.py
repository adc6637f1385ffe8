import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kanban.actor import Actor

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Terminal:
    """The caller of a command, wherever they are."""

    actor: Actor
    send: Callable[[dict[str, str]], None]  # Takes {"out": text}, {"err": text} or what `ask_again` sends.
    read_line: Callable[[], str]  # From their standard input.
    cwd: Path
    board: str = ""  # Their HERMES_KANBAN_BOARD.
    request_key: str = ""
    interactive: bool = False

    def say(self, text: str) -> None:
        self.send({"out": _harmless(text) + "\n"})

    def warn(self, text: str) -> None:
        self.send({"err": _harmless(text) + "\n"})

    def ask_again(self, board: str, cursor: int, seconds: float, news: str | None) -> None:
        """Has the client repeat the command from this cursor, so that following holds nothing of the server's.

        The news and its cursor travel together: a server that died between them would have the news repeated.
        """
        printed = {} if news is None else {"out": _harmless(news) + "\n"}
        self.send(printed | {"board": board, "since": str(cursor), "wait": str(seconds)})

    def ask(self, prompt: str) -> str:
        self.send({"err": f"{_harmless(prompt)} "})
        return self.read_line().strip()

    def confirm(self, question: str, *, default: bool) -> bool:
        """Without a terminal nothing is asked, and the default stands."""
        if not self.interactive:
            return default
        answer = self.ask(f"{question} [{'Y/n' if default else 'y/N'}]").lower()
        return answer.startswith("y") if answer else default


def _harmless(text: str) -> str:
    """Control codes are spelled out, in the way that is also right inside a JSON string."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

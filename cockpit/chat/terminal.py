"""`follow-chat` on a command line, which asks again until the reply has ended."""

import json

from cockpit.cli.terminal import Terminal
from kanban.flow.conversations import FollowChat
from kanban.flow.execute import execute

_REST_SECONDS = 0.2


def follow(command: FollowChat, terminal: Terminal, *, as_json: bool) -> None:
    news = execute(command, terminal.actor)
    text = None if not news.data["lines"] else json.dumps(news.data, ensure_ascii=False) if as_json else news.text
    if news.data["state"] in ("waiting", "replying"):
        terminal.ask_again(news.data["board"], news.data["cursor"], _REST_SECONDS, text)
    elif text is not None:
        terminal.say(text)

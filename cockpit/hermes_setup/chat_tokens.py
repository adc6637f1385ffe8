"""The token of a Hermes profile's ordinary chats.

It is kept in the data folder, as Hermes's export of a profile would carry off a file in the plugin's.
"""

from pathlib import Path

from cockpit.hermes_setup.files import chat_token_file, replace_file
from kanban.actor import OWNER
from kanban.flow.execute import execute
from kanban.flow.tokens import MakeChatToken, RevokeToken
from profiles.models import Token
from profiles.secrets import digest


def held_by(profile_folder: Path) -> Token | None:
    file = chat_token_file(profile_folder)
    return Token.objects.filter(digest=digest(file.read_text()), for_chat=True).first() if file.exists() else None


def grant(name: str, profile_folder: Path) -> None:
    replace_file(chat_token_file(profile_folder), execute(MakeChatToken(name=name), OWNER).text.encode())


def revoke(profile_folder: Path) -> None:
    if token := held_by(profile_folder):
        execute(RevokeToken(token_id=token.id), OWNER)
    chat_token_file(profile_folder).unlink(missing_ok=True)

"""Lists a team's shipped work in its WORK.md, between two marks. Every other byte of the file is the founder's."""

import os
import re
import shutil
from pathlib import Path

from kanban.models import Job, Team
from kanban.storage import team_folders
from kanban.teams import loop
from kanban.teams.folder import team_folder
from profiles.people import zone_named

START = b"<!-- shipped: the cockpit rewrites what is between this line and the next mark -->"
END = b"<!-- end of shipped -->"

# From the last start mark before an end mark, so that a mark which the founder cut in half swallows no notes.
_OURS = re.compile(b"%s(?:(?!%s).)*?%s" % (re.escape(START), re.escape(START), re.escape(END)), re.DOTALL)


def run(job: Job) -> None:
    if team := Team.objects.filter(slug=job.payload["team"]).select_related("board").first():
        team_folders.keep_in_step(team.slug)
        mirror(team_folder(team.slug) / "WORK.md", _lines(team))
        team_folders.keep_in_step(team.slug)


def mirror(path: Path, lines: list[str]) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes() if path.exists() else b""
    line_end = b"\r\n" if b"\r\n" in before else b"\n"
    block = line_end.join([START, b"## Shipped", b"", *(line.encode() for line in lines), END])
    after, found = _OURS.subn(lambda _: block, before, count=1)
    if not found:
        after = before + line_end * bool(before) + block + line_end
    if after == before:
        return
    draft = path.with_name(f".{path.name}.new")
    with draft.open("wb") as file:
        file.write(after)
        file.flush()
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)


def _lines(team: Team) -> list[str]:
    zone = zone_named(team.board.time_zone)
    cards = loop.shipped(team).reverse().values_list("id", "title", "shipped_at")
    # Escaped, so that a title is neither markup nor one of the marks.
    return [
        f"- {shipped.astimezone(zone):%F} {card_id} {_as_text(title)}" for card_id, title, shipped in cards if shipped
    ] or ["Nothing yet."]


def _as_text(title: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", title)

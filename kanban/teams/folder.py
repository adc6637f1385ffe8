"""A team's own folder, which holds TEAM.md, WORK.md, reports/ and repos/."""

from pathlib import Path

from kanban.folders import home

SUBFOLDERS = ("reports", "repos")


def team_folder(slug: str) -> Path:
    return home() / "teams" / slug

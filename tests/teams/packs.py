"""Packs and archives for tests, and installing one in the test's own process."""

import io
import json
import tarfile

from cockpit.teams import installing
from kanban.actor import OWNER
from kanban.flow.teams import InstallTeam
from kanban.folders import home
from kanban.models import Team

PLACEHOLDER_CONFIG = "model:\n  provider: custom\n  default: scripted\n  base_url: https://SET_YOUR_ENDPOINT/v1\n"


def agent_pack(slug, **fields):
    about = {"name": slug.title(), "title": f"The {slug}", "description": f"Works as the {slug}."}
    return {"format": "mybot.farm/agent-pack", "version": "0.1", "slug": slug, "profile": about} | fields


def team_pack(slug="crew", roles=("spec", "scaffold", "qa"), kind="pipeline", **fields):
    """Its members' profiles are `<slug>-<role>`."""
    return {
        "format": "mybot.farm/team-pack",
        "version": "0.1",
        "slug": slug,
        "profile": {"name": slug.title(), "description": "Builds small web apps."},
        "members": [
            {"role": role, "summary": f"Does the {role} work.", "pack": agent_pack(f"{slug}-{role}")} for role in roles
        ],
        "topology": {"kind": kind, "handoffs": ["Each hands on to the next."]},
        "skills": [{"name": "protocol", "description": "How we work.", "content": "Use the board."}],
        "shared": {"memory": [{"kind": "profile", "content": "Be quiet when idle."}]},
    } | fields


def save(path, pack):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(pack))
    return path


def save_archive(path, files=None, top="exported", entries=()):
    """As `hermes profile export` writes one. `entries` are further `TarInfo`s, with no content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for name, text in (
            {"SOUL.md": "You write labels.\n", "config.yaml": PLACEHOLDER_CONFIG} | (files or {})
        ).items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
        for entry in entries:
            tar.addfile(entry)
    return path


def install_reply(pack, actor=OWNER, key="", **flags):
    file = save(home().parent / "packs" / "teams" / "pack.json", pack) if isinstance(pack, dict) else pack
    return installing.install(InstallTeam.from_values({"file": str(file)} | flags), actor, key=key)


def install(pack, actor=OWNER, **flags):
    """`pack` is a pack's JSON, or a file."""
    reply = install_reply(pack, actor, **flags or {"engine": "command", "command": "true"})
    return Team.objects.get(slug=reply.data["slug"])

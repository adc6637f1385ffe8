"""What a run's processes find in their environment."""

import hmac
import os
import shlex
import sys
from pathlib import Path

from django.conf import settings

from kanban.folders import home, run_folder
from kanban.models import Card
from profiles.engines.base import TEMP_FOLDER
from profiles.models import Profile

_PASSED_ON = (
    *("HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
)


def base_environment() -> dict[str, str]:
    """A short allow-list, so that the server's own keys reach no run and no check."""
    path = os.pathsep.join([str(home() / "bin"), os.environ.get("PATH", os.defpath)])
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {"PATH": path}


def card_environment(card: Card, workspace: Path) -> dict[str, str]:
    return base_environment() | {
        "HERMES_KANBAN_TASK": card.id,
        "HERMES_KANBAN_BOARD": card.board_id,
        "HERMES_KANBAN_WORKSPACE": str(workspace),
    }


def agent_environment(card: Card, workspace: Path, lender: Profile, url: str, mark: int) -> dict[str, str]:
    own = lender.environment
    if "PATH" in own:
        own["PATH"] = os.pathsep.join([str(home() / "bin"), own["PATH"]])
    ours = {"HERMES_PROFILE": card.assignee_id or "", "COCKPIT_URL": url, "COCKPIT_RUN_TOKEN": run_token(mark)}
    return card_environment(card, workspace) | own | ours


def outbox_of(run_id: int) -> Path:
    """In the one folder of its own that even a confined run can write."""
    return run_folder(run_id) / "agent" / TEMP_FOLDER / "outbox"


def outbox_environment(run_id: int) -> dict[str, str]:
    """Among several machines, a run's calls are kept until they are answered. This makes their folder."""
    if not settings.COCKPIT_CLUSTER:
        return {}
    outbox_of(run_id).mkdir(mode=0o700, parents=True, exist_ok=True)
    return {"COCKPIT_OUTBOX": str(outbox_of(run_id))}


def run_token(mark: int) -> str:
    """Derived, not random, so that a run that was claimed before a crash can still be started after it."""
    return "run_" + hmac.new(settings.SECRET_KEY.encode(), f"run-token:{mark}".encode(), "sha256").hexdigest()


def install_launcher() -> None:
    """Puts `cockpit` on a run's PATH, without the rest of our virtual environment."""
    launcher = home() / "bin" / "cockpit"
    launcher.parent.mkdir(exist_ok=True)
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -m cockpit "$@"\n'
    if not launcher.exists() or launcher.read_text() != script:
        draft = launcher.with_suffix(".new")
        draft.write_text(script)
        draft.chmod(0o700)
        draft.replace(launcher)

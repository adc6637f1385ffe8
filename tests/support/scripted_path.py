"""The real engines on an installation's PATH, where `init` finds them, each pointed at a scripted model."""

import json
import shlex
import time
from importlib import metadata
from pathlib import Path

from kanban.setup.engines import PROGRAMS
from tests.support.programs import program


def put_on_path(cockpit, **models):
    """Claude Code gets no credential from here. Hermes takes its model from its own config, so give it None."""
    folder = cockpit.root / "bin"
    folder.mkdir()
    # Whatever else the machine has installed must not be found, or it would call a real model.
    for name in PROGRAMS:
        (folder / name).write_text("#!/bin/sh\nexit 1\n")
        (folder / name).chmod(0o755)
    for name, model in models.items():
        variables = model.variables(cockpit) if model else {}
        settings = [f"{key}={value}" for key, value in variables.items() if key != "CLAUDE_CODE_OAUTH_TOKEN"]
        (folder / name).write_text(f'#!/bin/sh\nexec env {shlex.join([*settings, program(name)])} "$@"\n')
    if "hermes" in models:
        _skip_update_check(cockpit)
    cockpit.env["PATH"] = f"{folder}:{cockpit.env['PATH']}"


def _skip_update_check(cockpit):
    """`hermes --version` goes online unless it has a fresh answer."""
    libraries = list(map(str, Path(program("hermes")).resolve().parents[1].glob("lib/*/site-packages")))
    [installed] = metadata.distributions(name="hermes-agent", path=libraries)
    answer = {"ts": time.time(), "behind": 0, "rev": None, "ver": installed.version}
    (cockpit.user_home / ".hermes").mkdir(exist_ok=True)
    (cockpit.user_home / ".hermes/.update_check").write_text(json.dumps(answer))

"""The real Hermes, in a `Cockpit` installation's scratch HOME, on a scripted model.

with ChatModel([call("kanban_complete", summary="Done.")]) as model:
    connect_hermes(cockpit, model, "builder")
    cockpit.wait_for(cockpit.card("A card", "--assignee", "builder"), "done")
"""

import subprocess
from pathlib import Path

from tests.support.chat_model import ChatModel, Refusal, call
from tests.support.programs import program

__all__ = ["ChatModel", "Refusal", "call", "connect_hermes", "make_hermes_profile", "run_hermes"]

# Without the security settings Hermes tries to install packages and to download a scanner.
_CONFIG = """\
model: {{provider: custom, default: scripted, base_url: "{url}", context_length: 128000}}
security: {{allow_lazy_installs: false, tirith_enabled: false}}
model_catalog: {{enabled: false}}
agent: {{api_max_retries: 1}}
"""


def make_hermes_profile(cockpit, model, name, settings=""):
    """Returns its folder. `default` is the root; `settings` is more YAML for its config."""
    root = Path(cockpit.env.get("HERMES_HOME") or cockpit.user_home / ".hermes")
    folder = root if name == "default" else root / "profiles" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(_CONFIG.format(url=model.url) + settings)
    return folder


def connect_hermes(cockpit, model, *names):
    """Makes these profiles in Hermes and, by connecting them, in the cockpit. With no names, `default`."""
    for name in names or ["default"]:
        make_hermes_profile(cockpit, model, name)
    return cockpit.run("hermes", "connect", *(names or ["default"]), "--hermes", program("hermes"))


def run_hermes(cockpit, *words, env=None):
    """As from the user's terminal, where COCKPIT_HOME is not set."""
    environment = {name: value for name, value in cockpit.env.items() if name != "COCKPIT_HOME"} | (env or {})
    return subprocess.run(
        [program("hermes"), *words], env=environment, cwd=cockpit.root, input="", capture_output=True, text=True
    )

import re

import pytest

from cockpit.cli import reference
from cockpit.cli.router import COMMANDS
from tests.support.programs import ROOT


def test_the_command_reference_is_true(monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    # Versions of Python wrap help differently.
    assert (ROOT / "docs/commands.md").read_text().split() == reference.page().split(), "Run `make docs`."


def test_every_setting_is_in_the_reference():
    readers = ("cockpit/settings.py", "cockpit/home.py", "cockpit/client.py", "kanban/palace_client.py")
    source = "".join((ROOT / name).read_text() for name in readers)
    read = {*re.findall(r'(?:env\.\w+|environ\.get)\("([A-Z_]+)"', source), *re.findall(r'"(COCKPIT_\w+)"', source)}
    assert read - {"XDG_DATA_HOME"} == set(reference.SETTINGS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    assert name in cli("--help").out
    assert cli(name, "--help").out.startswith(f"usage: cockpit {name}")

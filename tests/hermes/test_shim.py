import os
import subprocess

import pytest

from tests.support.programs import program


@pytest.fixture
def hermes(cockpit):
    """Runs `hermes` through the shim. The other program on PATH prints its words, one a line."""
    folder = cockpit.root / "it's bin"
    folder.mkdir()
    (folder / "hermes").write_text("#!/bin/sh\nprintf '%s\\n' real \"$@\"\nexit 7\n")
    (folder / "hermes").chmod(0o700)
    cockpit.env["PATH"] = f"{folder}:{cockpit.env['PATH']}"
    line = cockpit.run("hermes", "shim").stdout

    def run(*words):
        environment = {name: value for name, value in cockpit.env.items() if name != "COCKPIT_HOME"}
        script = ["sh", "-c", f'{line}hermes "$@"', "sh", *words]
        return subprocess.run(script, env=environment, capture_output=True, text=True, timeout=100)

    run.real = folder / "hermes"
    return run


def test_kanban_and_flow_come_here_and_all_else_goes_to_the_real_program(cockpit, hermes):
    cockpit.agent("builder", "true")
    title = "a 'b'  $(c) *"
    assert hermes("kanban", "create", title, "--assignee", "builder", "--triage", "--body", "").returncode == 0
    for profile in (["-p", "builder"], ["--profile", "builder"], ["--profile=builder"]):
        assert title in hermes(*profile, "kanban", "list", "--mine").stdout
        assert title in hermes(*profile, "flow", "list").stdout
    assert hermes("kanban", "list", "--mine").stdout == "No cards.\n"
    assert hermes("kanban", "show", "t_00000000").returncode == 1
    for words in ([], ["-p"], ["-p", "kanban", "chat"], ["-p", "flow", "chat"], ["chat", "-q", "kanban", title, ""]):
        done = hermes(*words)
        assert (done.returncode, done.stdout.splitlines()) == (7, ["real", *words])


def test_the_shim_never_calls_itself_and_says_when_hermes_has_moved(cockpit, hermes):
    shim = cockpit.home / "bin/shim/hermes"
    cockpit.run("hermes", "shim", env={"PATH": f"{shim.parent}{os.pathsep}{cockpit.env['PATH']}"})
    assert hermes("--version").stdout == "real\n--version\n"
    assert "There is no program" in cockpit.run("hermes", "shim", "--hermes", shim, status=1).stderr
    hermes.real.unlink()
    assert "no longer at" in hermes("--version").stderr
    hermes.real.symlink_to(shim)
    assert hermes("--version").returncode == 127

    cockpit.run("hermes", "shim", "--hermes", program("hermes"))
    cockpit.run("hermes", "disconnect")
    assert not shim.exists()

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cockpit import COCKPIT
from tests.support.programs import program

IN_A_TERMINAL = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"
SET_UP = {
    "bash": (["--norc", "--noprofile"], 'eval "$(cockpit completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -u -D; eval "$(cockpit completion zsh)"'),
    "fish": (["--no-config"], "cockpit completion fish | source"),
}


def test_commands_flags_and_values_are_offered(cli, board):
    card = board.card()

    def offered(line):
        return cli("completion", "after", *line.split(" ")).out.split()

    assert {"flow", "kanban", "serve"} <= set(offered(""))
    assert offered("kanban --board ") == ["main"]
    assert offered("kanban --board main rea") == ["reassign"]
    assert offered("kanban boards sw") == ["switch"]
    assert offered("kanban boards switch ") == ["main"]
    assert offered("kanban reassign --reason why ") == offered(f"kanban unblock {card.id} ") == [card.id]
    assert offered(f"kanban reassign {card.id} w") == offered("flow create --assignee w") == ["writer"]
    assert offered("flow block --k") == ["--kind"]
    assert offered("flow block --kind d") == ["dependency"]
    assert offered("hermes connect --stop") == ["--stop-dispatcher"]
    assert offered("completion z") == ["zsh"]
    assert offered("nonsense ") == offered("backup ") == []


def test_a_run_is_offered_no_names(cli, board):
    assert cli("completion", "after", "flow", "show", "", run=board.running()).out == ""


@pytest.mark.parametrize("shell", SET_UP)
def test_the_tab_key_completes_a_line_in_a_real_shell(cockpit, shell):
    card = cockpit.card("The only card")
    flags, set_up = SET_UP[shell]
    environment = cockpit.env | {"PATH": f"{Path(COCKPIT).parent}:{cockpit.env['PATH']}", "TERM": "vt100"}
    keyboard, device = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    argv = [sys.executable, "-c", IN_A_TERMINAL, program(shell), *flags, "-i"]
    with subprocess.Popen(argv, env=environment, cwd=cockpit.root, **ends) as process:
        try:
            type_until(keyboard, f"{set_up}; printf 'set%s\\n' up\n", b"setup")
            type_until(keyboard, "cockpit kanb\t--board m\tsho\tt_\t--js\t\n", f'"task_id": "{card}"'.encode())
        finally:
            process.kill()
            os.close(keyboard)
            os.close(device)


def type_until(keyboard, keys, awaited):
    os.write(keyboard, keys.encode())
    screen = b""
    while awaited not in screen:
        assert select.select([keyboard], [], [], 60)[0], screen
        screen += os.read(keyboard, 65536)

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from kanban.actor import OWNER, agent_of


@dataclass
class Printed:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(db, data_folder):
    """The command line as the server runs it, in the test's own process."""

    def run(*words, status=0, run=None, ambient_board="", cwd="/"):
        frames = []
        terminal = Terminal(agent_of(run) if run else OWNER, frames.append, str, Path(cwd), ambient_board)
        code = route([str(word) for word in words], terminal)
        printed = Printed(*("".join(frame.get(stream, "") for frame in frames) for stream in ("out", "err")))
        assert code == status, printed
        assert "fault of its own" not in printed.err, printed
        return printed

    return run

"""A live run of Claude Code, whose log is a recorded one over and over."""

import re
import shlex
from pathlib import Path

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder
from tests.support.cockpit import eventually

CAPTURE = Path(__file__).parents[2] / "engines/captures/claude-success.jsonl"


def measures(cockpit, times):
    recorded, output = CAPTURE.read_bytes(), cockpit.root / "output"
    output.write_bytes(recorded * (2**20 * times // len(recorded)))
    program = shlex.join(["sh", "-c", f"cat {output}; cockpit flow comment $HERMES_KANBAN_TASK Printed.; sleep 600"])
    cockpit.serve().flow("create-board", "main")
    cockpit.run("profile", "create", "builder", "--engine", "claude", "--command", program)
    card, founder = cockpit.card("Work", "--assignee", "builder"), Founder(cockpit)
    eventually(lambda: cockpit.show(card)["comments"])
    path, size = f"/c/{card}/runs/1/", f"{times} MB"
    end = re.search(r'data-end="([\d-]+)"', founder.send(path).decode())[1]

    yield Measure("Transcript: its last page", size, lambda: founder.send(path))
    yield Measure("Transcript: its first page", size, lambda: founder.send(f"{path}?after="))
    yield Measure("Transcript: a look at the live tail", size, lambda: founder.send(f"{path}follow/?after={end}"))
    yield Measure("Transcript: the raw log", size, lambda: founder.send(f"{path}raw/"))
    yield Measure("Transcript: the last 10 kB, CLI", size, lambda: cockpit.run("kanban", "log", card, "--tail", 10_000))
    yield Measure("Transcript: all of it, CLI", size, lambda: cockpit.run("kanban", "log", card), rounds=3)

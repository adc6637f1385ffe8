"""The real `hermes kanban`, many times in one process, as Hermes takes seconds to start."""

import json
import subprocess
from pathlib import Path

from tests.support.programs import program

# It parses and runs a line as Hermes's launcher does, but keeps the status that the launcher drops.
_DRIVER = """
import argparse, contextlib, io, json, os, sys
from hermes_cli import kanban

top = argparse.ArgumentParser()
parser = kanban.build_parser(top.add_subparsers())

def flags(parser, words):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from flags(below, [*words, name])
    yield " ".join(words), [flag for action in parser._actions for flag in action.option_strings]

print(json.dumps(dict(flags(parser, []))), flush=True)
for line in sys.stdin:
    os.environ["HERMES_KANBAN_HOME"], words = json.loads(line)
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
        try:
            status = kanban.kanban_command(top.parse_args(["kanban", *words]))
        except SystemExit as stop:
            status = stop.code
    print(json.dumps([status, out.getvalue()]), flush=True)
"""


class HermesKanban:
    """`flags` has each command's flags. Its profiles are those of `TestBoard`, and its user is `owner`."""

    def __init__(self, home):
        for name in ("builder", "writer", "reviewer"):
            (home / ".hermes/profiles" / name).mkdir(parents=True)
            (home / ".hermes/profiles" / name / "config.yaml").touch()
        environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "HERMES_PROFILE": "owner"}
        self.process = subprocess.Popen(
            [Path(program("hermes")).resolve().with_name("python"), "-c", _DRIVER],
            env=environment | {"HERMES_DISABLE_LAZY_INSTALLS": "1"},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.flags = json.loads(self.process.stdout.readline())

    def run(self, boards_folder, words):
        """The status and the output."""
        print(json.dumps([str(boards_folder), words]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

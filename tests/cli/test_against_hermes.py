"""Our spelling and JSON, held against the real Hermes."""

import json
import subprocess
from pathlib import Path

import pytest

from cockpit.cli.kanban.table import ALIASES, SPELLINGS, UNSUPPORTED
from tests.support.programs import program

# One process does it all, as Hermes takes seconds to start.
PROBE = """
import argparse, contextlib, io, json
from hermes_cli import kanban

top = argparse.ArgumentParser()
parser = kanban.build_parser(top.add_subparsers())

def flags(parser, words):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from flags(below, [*words, name])
    yield " ".join(words), [flag for action in parser._actions for flag in action.option_strings]

def run(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        kanban.kanban_command(top.parse_args(["kanban", *words]))
    return out.getvalue()

run("init")
made = json.loads(run("create", "Title", "--assignee", "builder", "--json"))
run("comment", made["id"], "hello")
run("complete", made["id"], "--summary", "Done")
reads = {"list": [], "show": [made["id"]], "runs": [made["id"]], "stats": [], "boards list": []}
documents = {name: json.loads(run(*name.split(), *rest, "--json")) for name, rest in reads.items()}
print(json.dumps({"flags": dict(flags(parser, [])), "documents": documents | {"create": made}}))
"""


@pytest.fixture(scope="module")
def hermes(tmp_path_factory):
    home = tmp_path_factory.mktemp("hermes")
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "HERMES_DISABLE_LAZY_INSTALLS": "1"}
    python = Path(program("hermes")).resolve().with_name("python")
    return json.loads(subprocess.check_output([python, "-c", PROBE], env=environment, cwd=home))


def test_every_command_and_flag_of_hermes_is_taken_or_refused_by_name(hermes):
    assert "--max-runtime" in hermes["flags"]["create"]
    for name, flags in hermes["flags"].items():
        if name and name not in UNSUPPORTED:
            ours = SPELLINGS[ALIASES.get(name, name)].parser()._option_string_actions
            assert set(flags) - {"-h", "--help", "--json"} <= set(ours), name


def test_our_json_has_every_key_of_hermes_with_the_same_type(hermes, cli, board):
    made = cli("kanban", "create", "Title", "--assignee", "builder", "--json").json
    cli("kanban", "comment", made["id"], "hello")
    board.complete(board.claim())
    reads = {"list": [], "show": [made["id"]], "runs": [made["id"]], "stats": [], "boards list": []}
    ours = {name: cli("kanban", *name.split(), *rest, "--json").json for name, rest in reads.items()}
    assert list(differences(hermes["documents"], ours | {"create": made}, "")) == []


def differences(theirs, ours, place):
    if theirs is None or ours is None or place.endswith("/payload"):
        return
    if type(theirs) is not type(ours):
        yield f"{place} is {ours!r}, not like {theirs!r}"
    elif isinstance(theirs, dict):
        for key, value in theirs.items():
            yield from differences(value, ours[key], f"{place}/{key}") if key in ours else [f"{place} lacks {key}"]
    elif isinstance(theirs, list) and theirs:
        yield from differences(theirs[0], ours[0], place) if ours else [f"{place} is empty"]

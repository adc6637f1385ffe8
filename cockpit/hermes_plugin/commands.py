"""Hermes's two new commands. Each replaces the process with another program."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .events import reserve_standard_output

LINK_NAME = "link.json"


def register(ctx: Any) -> None:
    _add(ctx, "flow", "Act on the cards and boards of Hermes Cockpit", _flow)
    _add(ctx, "cockpit-run", "Used by Hermes Cockpit to start a run", _run)


def is_about_to_hand_over() -> bool:
    return sys.argv[1:2] in (["flow"], ["cockpit-run"])


def _add(ctx: Any, name: str, about: str, action: Callable[[list[str]], NoReturn]) -> None:
    def set_up(parser: argparse.ArgumentParser) -> None:
        # Before Hermes parses the words, as it would take --help and some other flags for its own.
        if sys.argv[1:2] == [name]:
            action(sys.argv[2:])
        parser.add_argument("words", nargs=argparse.REMAINDER)

    ctx.register_cli_command(name=name, help=about, setup_fn=set_up, handler_fn=lambda given: action(given.words))


def _flow(words: list[str]) -> NoReturn:
    try:
        link = json.loads(Path(__file__).with_name(LINK_NAME).read_bytes())
        environment = os.environ | {"COCKPIT_HOME": os.environ.get("COCKPIT_HOME") or link["data_folder"]}
        os.execve(link["python"], [link["python"], "-I", "-m", "cockpit", "flow", *words], environment)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"Hermes Cockpit is no longer where it was ({error}). Run `cockpit hermes connect` again.")


def _run(words: list[str]) -> NoReturn:
    """Hermes without this plugin does not know the command, and so stops before it has paid for a model call."""
    reserve_standard_output()
    # Hermes has taken -p out of `sys.argv`, but not out of these.
    before = sys.orig_argv[1 : -len(words) - 1]
    os.execv(sys.executable, [sys.executable, *before, *words])

"""The same lines on the real `hermes kanban` and on ours. What differs must be on the page of differences.

A difference is named `SEQUENCE:COMMAND:PLACE`, and the page's comments hold patterns for those names. Only what
Hermes prints is compared, as we add keys of our own.
"""

import json
import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path
from string import Template

import pytest
from django.db import transaction
from django.test import TestCase

from cockpit.cli.kanban.table import ALIASES, SPELLINGS, UNSUPPORTED
from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from kanban.actor import OWNER
from kanban.models import Board
from tests.cli.sequences import SEQUENCES
from tests.support.hermes_kanban import HermesKanban
from tests.support.programs import ROOT

PAGE = ROOT / "docs/hermes-differences.md"
# Only their type is compared.
VARYING = re.compile(r".*_at|now|oldest_ready_age_seconds|stored_path|attachment_id|workspace")


@pytest.fixture(scope="module")
def hermes(tmp_path_factory):
    hermes = HermesKanban(tmp_path_factory.mktemp("hermes"))
    with hermes.process:
        yield hermes


def test_every_command_and_flag_of_hermes_is_taken_or_refused_by_name(hermes):
    assert "--max-runtime" in hermes.flags["create"]
    for name, flags in hermes.flags.items():
        if name and name not in UNSUPPORTED:
            ours = SPELLINGS[ALIASES.get(name, name)].parser()._option_string_actions
            lacking = set(flags) - {"-h", "--help", "--json"} - set(ours)
            assert not lacking, name


def test_the_page_lists_exactly_what_is_refused():
    refused = {*UNSUPPORTED, *(f"{name} {flag}" for name, each in SPELLINGS.items() for flag in each.unsupported)}
    section = PAGE.read_text().partition("## Refused")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    assert set(re.findall("`(.*?)`", first_cells)) == refused


def test_every_difference_is_on_the_page_and_every_one_on_the_page_occurs(hermes, board, tmp_path):
    Board.objects.all().delete()
    (tmp_path / "notes.txt").write_text("Notes.")
    found = {}
    for name, lines in SEQUENCES.items():
        with transaction.atomic():
            theirs = transcript(lambda words, name=name: hermes.run(tmp_path / name, words), lines, tmp_path)
            ours = transcript(run_ours, lines, tmp_path)
            transaction.set_rollback(True)
        for line in theirs.keys() & ours.keys():
            for place, values in differences(theirs[line], ours[line], f"{name}:{line[1]}:"):
                found.setdefault(place, f"{line[2]}: {values}")

    listed = " ".join(re.findall(r"<!-- tested: (.*?) -->", PAGE.read_text())).split()
    unlisted = [f"{place}  {found[place]}" for place in found if not any(fnmatchcase(place, each) for each in listed)]
    assert not unlisted, "\n".join(sorted(unlisted))
    assert [each for each in listed if not any(fnmatchcase(place, each) for place in found)] == []


def run_ours(words):
    frames = []
    with TestCase.captureOnCommitCallbacks(execute=True):
        status = route(["kanban", *words], Terminal(OWNER, frames.append, str, Path("/")))
    assert not any("fault of its own" in frame.get("err", "") for frame in frames), frames
    return status, "".join(frame.get("out", "") for frame in frames)


def transcript(run, lines, folder):
    """Each line's outcome and JSON, the cards' standing after each, and in the end all that is known of each card."""
    names, told = {"folder": str(folder.resolve())}, {}
    cards = {}

    def read(out):
        for title, card_id in cards.items():
            out = out.replace(card_id, f"${title}")
        return json.loads(re.sub("t_[0-9a-f]{8}", "$other", out))

    run(["init"])
    for number, line in enumerate(map(str.strip, lines.strip().splitlines())):
        words = [Template(word).substitute(names | cards) for word in shlex.split(line)]
        words += ["--json"] * (words[0] == "create")
        status, out = run(words)
        if words[0] == "create" and not status:
            cards[words[1]] = json.loads(out)["id"]
        if words[0] == "attachments" and json.loads(out):
            names["attachment"] = json.loads(out)[0]["id"]
            out = out.replace(f'"id": {names["attachment"]},', '"id": 1,')
        told[number, words[0], line] = {
            "refused": bool(status),
            "json": read(out) if "--json" in words and out else None,
        }
        listed = read(run(["list", "--archived", "--json"])[1])
        standing = {card["id"]: {"status": card["status"], "assignee": card["assignee"]} for card in listed}
        told[number, "state", f"after {line}"] = {key: value for key, value in standing.items() if key != "$other"}
    for title, card_id in cards.items():
        status, out = run(["show", card_id, "--json"])
        told[title, "show", f"${title} in the end"] = {"json": None if status else read(out)}
    return told


def differences(theirs, ours, place):
    name = re.split("[:.]", place)[-1]
    if type(theirs) is not type(ours):
        yield place, f"{theirs!r} there, {ours!r} here"
    elif name == "events":
        yield from event_differences(theirs, ours, place)
    elif isinstance(theirs, dict):
        for key, value in theirs.items():
            inner = f"{place}.{key}".replace(":.", ":")
            yield from differences(value, ours[key], inner) if key in ours else [(inner, "lacking here")]
    elif isinstance(theirs, list):
        if name in ("parents", "children"):
            theirs, ours = sorted(theirs), sorted(ours)
        key = next((key for key in ("name", "slug") if theirs and isinstance(theirs[0], dict) and key in theirs[0]), "")
        if key:
            theirs, ours = ({item["slug" if "slug" in item else key]: item for item in side} for side in (theirs, ours))
            yield from differences(theirs, ours, place)
            yield from ((f"{place}.{extra}", "only here") for extra in ours.keys() - theirs.keys())
        elif len(theirs) != len(ours):
            yield f"{place}.length", f"{len(theirs)} there, {len(ours)} here"
        else:
            for their_item, our_item in zip(theirs, ours, strict=True):
                yield from differences(their_item, our_item, place)
    elif theirs != ours and not VARYING.fullmatch(name):
        yield place, f"{theirs!r} there, {ours!r} here"


def event_differences(theirs, ours, place):
    """The nth event of a kind is held against our nth of that kind."""
    for kind in {event["kind"] for event in [*theirs, *ours]}:
        of_kind = [[event for event in side if event["kind"] == kind] for side in (theirs, ours)]
        yield from differences(*of_kind, f"{place}.{kind}")

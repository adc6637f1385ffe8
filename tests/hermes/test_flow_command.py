"""The real `hermes flow`."""

from kanban.flow.argv import compose
from kanban.flow.registry import command_named, commands
from tests.support.hermes import connect_hermes, run_hermes


def test_hermes_flow_is_cockpit_flow_in_every_connected_profile(cockpit, model):
    connect_hermes(cockpit, model, "default", "builder")
    text = "--profile=x 'a' \"b\" $(c)\nnaïve 日本語"
    values = {"title": "-p", "body": text, "assignee": "builder", "triage": True, "skills": ["-c", "update", "--tui"]}
    created = run_hermes(cockpit, "-p", "builder", "flow", *compose(command_named("create"), values))
    assert (created.returncode, created.stderr) == (0, "")
    (card,) = cockpit.flow("list")
    assert (card["title"], card["body"], card["skills"]) == ("-p", text, values["skills"])

    cases = {0: ["--help"], 1: ["block", card["id"], "--reason=-p"], 2: ["block", "--version", "--re", "-c", "a", "b"]}
    for status, words in cases.items():
        theirs, ours = run_hermes(cockpit, "flow", *words), cockpit.run("flow", *words, status=status)
        assert (theirs.returncode, theirs.stdout, theirs.stderr) == (status, ours.stdout, ours.stderr)

    cockpit.run("hermes", "disconnect")
    assert "invalid choice: 'flow'" in run_hermes(cockpit, "flow", "list").stderr


def test_no_verb_has_the_flag_that_hermes_takes_for_itself_anywhere_in_a_line():
    assert [verb for verb, each in commands().items() if "profile" in {p.flag for p in each.parameters()}] == []

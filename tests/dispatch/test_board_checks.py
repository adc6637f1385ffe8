"""A board's setup or verify command that fails, on the base or only after a card's own edits."""

from tests.support.git import make_repository


def test_setup_that_one_card_broke_holds_no_other_and_its_agent_is_told(cockpit):
    repository = make_repository(cockpit.root / "shop")
    setup = "if [ -e broken ]; then echo 'The lock file is stale'; exit 1; fi"
    cockpit.flow("set-board", "main", "--repository", repository, "--workspace", "worktree", "--setup", setup)
    cockpit.agent("builder", "touch broken")
    cockpit.agent("reviewer", "grep -m1 '^> The lock file'", "--reviewer")
    cockpit.flow("set-board", "main", "--reviewer", "reviewer")
    card = cockpit.card("Upgrade a package", "--assignee", "builder")
    (review,) = cockpit.wait_for(card, "done")["children"]
    assert cockpit.show(review)["latest_summary"] == "> The lock file is stale"


def test_setup_that_fails_on_the_base_holds_every_card_under_one_wormhole(cockpit):
    repository, mended = make_repository(cockpit.root / "shop"), cockpit.root / "mended"
    setup = f"cat {mended}"
    cockpit.flow("set-board", "main", "--repository", repository, "--workspace", "worktree", "--setup", setup)
    cockpit.agent("builder", "echo Done")
    first = cockpit.card("First", "--assignee", "builder", "--max-retries", "1")
    assert "No such file" in cockpit.wait_for(first, "blocked")["task"]["reason"]
    second = cockpit.card("Second", "--assignee", "builder")
    assert f"Held by the wormhole on {first}" in cockpit.flow("why", second)["reason"]
    mended.touch()
    cockpit.flow("collapse", first)
    for card in (first, second):
        cockpit.wait_for(card, "done")


def test_a_base_branch_that_does_not_exist_is_refused(cockpit):
    repository = make_repository(cockpit.root / "shop")
    refused = cockpit.run("flow", "set-board", "main", "--repository", repository, "--base-branch", "nope", status=1)
    assert "has no branch nope" in refused.stderr


def test_a_verify_command_that_fails_on_the_base_too_spends_no_round_and_passes_once_the_base_is_mended(cockpit):
    repository = make_repository(cockpit.root / "shop")
    cockpit.flow("set-board", "main", "--repository", repository, "--workspace", "worktree", "--verify", "cat mended")
    cockpit.agent("builder", "echo Work > $HERMES_KANBAN_TASK; echo Built")
    first = cockpit.card("First", "--assignee", "builder")
    assert "fails on the untouched base" in cockpit.wait_for(first, "blocked")["task"]["reason"]
    second = cockpit.card("Second", "--assignee", "builder")
    assert f"Held by the wormhole on {first}" in cockpit.flow("why", second)["reason"]
    repository.commit({"mended": "yes"})
    cockpit.flow("collapse", first)
    for card in (first, second):
        shown = cockpit.wait_for(card, "review")
        assert ([run["engine"] for run in shown["runs"]].count("command"), shown["latest_summary"]) == (1, "Built")
    assert cockpit.query("SELECT MAX(rounds) FROM kanban_card") == [(0,)]


def test_a_verify_command_that_passes_on_the_base_sends_the_card_back_to_its_agent(cockpit):
    repository = make_repository(cockpit.root / "shop")
    check = "test ! -e broken"
    cockpit.flow("set-board", "main", "--repository", repository, "--workspace", "worktree", "--verify", check)
    cockpit.agent("builder", "if [ -e broken ]; then mv broken mended; else touch broken; fi")
    shown = cockpit.wait_for(cockpit.card("A card", "--assignee", "builder"), "review")
    assert [run["outcome"] for run in shown["runs"]] == ["verify_failed", "completed"]

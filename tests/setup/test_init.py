"""`cockpit init` and the command under it. These engines only tell their version; test_init_engines has real ones."""

import os
import shutil

import pytest

from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from kanban.actor import OWNER
from kanban.errors import ForbiddenError
from kanban.models import Board, Event
from kanban.setup.engines import PROGRAMS
from profiles.models import Profile, Variable
from tests.support.git import make_repository

KEY = "sk-dummy-0123456789"


@pytest.fixture
def install(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for tool in ("git", "env", "bash", "make", "cat", "touch"):
        (folder / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (name for program in PROGRAMS.values() for name in (*program.variables, program.home_variable)):
        monkeypatch.delenv(name, raising=False)

    def install(*names, script="echo 'version 1.5.2'"):
        for name in names:
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)

    return install


@pytest.fixture
def repo(tmp_path):
    repo = make_repository(tmp_path / "My Shop.js", {"Makefile": "test:\n\tcat .env\n", ".gitignore": ".env\n"})
    repo.write({".env": "A=1\n"})
    return repo


@pytest.fixture
def init(db, data_folder, repo, install):
    def init(*words, status=0, answers=None):
        said, left = [], list(answers or [])
        terminal = Terminal(
            OWNER, lambda frame: said.extend(frame.values()), lambda: left.pop(0), repo.path, interactive=bool(answers)
        )
        assert route(["init", *map(str, words)], terminal) == status, "".join(said)
        assert not left
        return "".join(said)

    return init


def chain(name):
    return [profile.name for profile in Profile.objects.get(name=name).chain]


def test_with_no_arguments_it_makes_a_worktree_board_and_a_chain_of_the_engines_found(init, install, repo):
    install("codex", "claude", "claudy", "agy")
    said = init()
    board = Board.objects.get()
    assert (board.slug, board.name, board.repository) == ("my-shop-js", "My Shop.js", str(repo))
    assert (board.default_workspace, board.base_branch, board.reviewer) == ("worktree", "main", None)
    assert (board.setup, board.verify, board.copy_files) == ("", "make test", [".env"])
    assert chain("claudy") == ["claudy", "claude", "codex"]
    assert Profile.objects.get(name="claudy").argv == ["claudy", "native"]
    assert "Claude Code 1.5.2" in said
    assert "cockpit flow create 'Describe the change' --board my-shop-js --assignee claudy\n  cockpit serve" in said


def test_agy_is_not_even_started_until_it_is_chosen(init, install, tmp_path):
    install("agy", script=f"touch {tmp_path}/started; echo 1.5.0")
    assert "--engine agy chooses it" in init(status=1)
    assert not (tmp_path / "started").exists()
    assert "agy 1.5.0" in init("--engine", "agy")
    assert chain("agy") == ["agy"]


def test_a_broken_engine_is_left_out(init, install):
    install("codex")
    install("claude", script="exit 1")
    assert "Claude Code (`--version` fails)" in init()
    assert list(Profile.objects.exclude(engine="").values_list("name", flat=True)) == ["codex"]


def test_flags_settle_every_choice_and_a_repeat_keeps_them(init, install, repo):
    install("claude", "codex", "claudy")
    repo.git("branch", "develop")
    flags = ["--board", "shop", "--base-branch", "develop", "--engine", "codex", "--engine", "claude"]
    init(*flags, "--reviewer", "claude", "--setup", "true", "--verify", "", "--copy-file", "")
    first = list(Board.objects.values())
    assert "Updated board shop" in init()
    assert list(Board.objects.values()) == first
    board = Board.objects.get()
    assert (board.base_branch, board.setup, board.verify, board.copy_files) == ("develop", "true", "", [])
    assert (chain("codex"), chain("reviewer")) == (["codex", "claude"], ["reviewer", "codex"])
    assert (board.reviewer.engine, board.reviewer.is_reviewer) == ("claude", True)
    init("--reviewer", "founder")
    assert Board.objects.get().reviewer is None


def test_a_second_repository_of_the_same_name_gets_a_board_of_its_own(init, install, tmp_path):
    install("claude")
    init()
    other = make_repository(tmp_path / "elsewhere" / "My Shop.js")
    assert "belongs to" in init(other, "--board", "my-shop-js", status=1)
    assert "Created board my-shop-js-2" in init(other)


def test_a_refusal_half_way_leaves_nothing(init, install):
    install("claude", "codex")
    Profile.objects.create(name="codex", engine="command", command="true")
    assert "Profile codex exists on the command engine" in init(status=1)
    assert (Board.objects.count(), Profile.objects.count(), Event.objects.count()) == (0, 1, 0)


def test_a_key_is_stored_only_when_asked_for_and_is_never_shown(init, install, monkeypatch):
    install("claude", "codex")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    said = init()
    assert "--pass-env ANTHROPIC_API_KEY gives it to runs" in said
    assert not Variable.objects.exists()
    said += init("--pass-env", "ANTHROPIC_API_KEY") + init("--pass-env", f"ANTHROPIC_API_KEY={KEY}", status=2)
    assert list(Variable.objects.values_list("profile", "value", "secret")) == [("claude", KEY, True)]
    assert KEY not in said + str(list(Event.objects.values()))


def test_on_a_terminal_it_asks_about_each_choice(init, install, monkeypatch):
    install("claude", "codex")
    monkeypatch.setenv("CODEX_API_KEY", KEY)
    engines, key, commands, copy, reviewer, trials = ["n", ""], [""], ["", "n", "true"], ["n"], ["y"], ["", "n"]
    said = init(answers=engines + key + commands + copy + reviewer + trials)
    board = Board.objects.get()
    assert (board.setup, board.verify, board.copy_files, board.reviewer_id) == ("", "true", [], "reviewer")
    assert chain("codex") == ["codex"]
    assert board.reviewer.environment == {"CODEX_API_KEY": KEY}
    assert "Verify: `true` passed" in said
    assert KEY not in said


def test_commands_are_tried_in_a_clone_with_the_copied_files_and_no_keys(init, install, repo, data_folder, monkeypatch):
    install("claude")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    before = sorted(repo.path.rglob("*"))
    assert "Verify: `make test` passed" in init("--try-commands", "--setup", 'test -z "$ANTHROPIC_API_KEY"')
    said = init("--try-commands", "--setup", "touch built.out", status=1)
    assert "would be committed" in said
    assert "| built.out" in said
    assert sorted(repo.path.rglob("*")) == before
    assert not list(data_folder.glob("trial-*"))


def test_a_trial_has_the_ignore_rules_and_the_copied_folders_that_a_worktree_would(init, install, repo):
    install("claude")
    repo.write({".git/info/exclude": "*.out\ncerts/\n", "certs/dev.pem": ""})
    said = init("--try-commands", "--copy-file", "certs", "--setup", "touch built.out", "--verify", "cat certs/dev.pem")
    assert "Verify: `cat certs/dev.pem` passed" in said


def test_a_failed_trial_shows_its_output_and_sets_nothing_up(init, install):
    install("claude")
    said = init("--try-commands", "--copy-file", "", status=1)
    assert "FAILED      Verify: `make test` fails" in said
    assert ".env: No such file" in said
    assert not Board.objects.exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["../nowhere"], 1, "There is no folder"),
        (["Makefile"], 1, "There is no folder"),
        (["x" * 5000], 1, "There is no folder"),
        (["../bin"], 1, "is not in a git repository"),
        (["../empty"], 1, "has no commit"),
        (["--base-branch", "trunk"], 1, "has no branch 'trunk'"),
        (["--engine", "gpt"], 2, "Choose from: claudy, claude"),
        (["--engine", "codex"], 1, "codex is not on PATH"),
        (["--reviewer", "codex"], 2, "one of the engines: claude"),
        (["--board", "My Shop"], 2, "not a valid name"),
        (["--copy-file", "Makefile"], 1, "git does not ignore Makefile"),
        (["--copy-file", "../.env"], 2, "outside the repository"),
        (["--pass-env", "HOME"], 2, "one of: ANTHROPIC_API_KEY"),
        (["--pass-env", "ANTHROPIC_API_KEY"], 1, "is not set here"),
    ],
)
def test_bad_input_is_explained(init, install, tmp_path, words, status, message):
    install("claude")
    make_repository(tmp_path / "empty", {})
    assert message in init(*words, status=status)
    assert not Board.objects.exists()


def test_with_no_engine_it_says_what_to_install(init):
    assert "No engine is on PATH. Install Claude Code" in init(status=1)


def test_an_engines_own_folder_is_passed_on(init, install, monkeypatch, tmp_path):
    install("codex")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    init()
    assert Profile.objects.get(name="codex").environment == {"CODEX_HOME": os.fspath(tmp_path)}


def test_a_run_cannot_set_up_a_board(board, repo):
    with pytest.raises(ForbiddenError):
        board.do("init", actor=board.running(), repository=str(repo), slug="x", base_branch="main", engines=["claude"])

import os
import re
import shutil
import socket

import pytest

from kanban.errors import RefusalError
from kanban.models import Card, Question
from kanban.workspaces import bases, commits, worktrees
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.repository import Repository
from tests.support.board import fresh
from tests.support.git import make_repository

GIT = "git -c user.name=builder -c user.email=builder@example.com"


def question(card):
    return Question.objects.get(wormhole__card=card, wormhole__closed_at=None)


def test_work_is_committed_on_a_lane_branch_in_the_data_folder(shop, data_folder):
    start = shop.repo.head()
    card = shop.run(shop.card(), "echo new > 'prix é.txt'")
    assert re.fullmatch(rf"lane/{card.id}/\d{{14}}", card.branch)
    assert (card.status, card.base_branch, card.base_commit) == ("review", "main", start)
    assert card.commit == shop.repo.head(card.branch)
    assert card.runs.get().changed_files == ["prix é.txt"]
    assert shop.worktree(card).path.is_relative_to(data_folder)
    assert shop.repo.git("log", "-1", "--format=%an", card.commit) == "Hermes Cockpit"
    assert (shop.repo.head(), shop.repo.git("status", "--porcelain")) == (start, "")


def test_a_failed_runs_edits_are_committed_and_the_next_run_has_them(shop):
    card = shop.run(shop.card(), "echo half > half.txt; exit 1")
    assert "half.txt" in shop.repo.files(card.commit)
    assert shop.run(card, "test -f half.txt").status == "review"


def test_commits_use_the_users_name_but_none_of_their_hooks_or_signing(shop):
    for key, value in {"user.name": "founder", "commit.gpgSign": "true", "gpg.program": "false"}.items():
        shop.repo.git("config", key, value)
    for hook in ("pre-commit", "post-checkout", "post-commit", "reference-transaction", "post-merge"):
        shop.repo.hook(hook, f"touch {shop.root}/hooked; exit 1")
    card = shop.approved("echo 1 > a")
    assert shop.merge(card).state == "merged"
    assert shop.repo.git("log", "-1", "--format=%an", card.commit) == "founder"
    assert not (shop.root / "hooked").exists()


def test_a_filter_gets_none_of_the_servers_keys_and_carries_a_runs_mark(shop, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "dummy")
    monkeypatch.setenv("GH_TOKEN", "dummy")
    monkeypatch.setenv("GIT_DIR", str(shop.root / "elsewhere"))
    shop.repo.git("config", "filter.look.clean", f"env > {shop.root}/seen; cat")
    assert shop.run(shop.card(), "echo 'a filter=look' > .gitattributes; echo 1 > a").status == "review"
    seen = (shop.root / "seen").read_text()
    assert "dummy" not in seen
    assert "COCKPIT_RUN_MARK=" in seen


@pytest.mark.parametrize("local_work", [False, True])
def test_work_starts_from_the_fetched_base_only_when_that_is_ahead(shop, local_work):
    other = shop.repo.add_remote().clone(shop.root / "other")
    theirs = other.commit({"theirs": "1"})
    other.git("push")
    ours = shop.repo.commit({"ours": "1"}) if local_work else None
    assert shop.run(shop.card()).base_commit == (ours or theirs)


def test_a_remote_that_never_answers_fails_no_card(shop, monkeypatch):
    monkeypatch.setattr(bases, "FETCH_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        shop.repo.git("remote", "add", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/shop")
        assert shop.run(shop.card(), "echo 1 > a").status == "review"


def test_a_child_starts_from_its_parents_work_even_through_a_scratch_card(shop):
    first, second = shop.approved("echo 1 > a"), shop.approved("echo 2 > b")
    notes = shop.run(shop.card(second, workspace="scratch"))
    child = shop.run(shop.card(first, notes), "cat a b > c")
    assert shop.worktree(child).read("c") == "1\n2\n"
    worktrees.prepare(child)
    assert shop.worktree(child).head() == child.commit


def test_changes_are_counted_from_the_current_merge_base(shop):
    parent = shop.approved("echo 1 > a")
    shop.merge(parent)
    child = shop.run(shop.card(parent), "echo 2 > b; exit 1")
    shop.repo.commit({"later": "1"})
    shop.repo.git("switch", "--create", "experiment", "main~2")
    child = shop.run(child, f"{GIT} merge main")
    assert child.runs.last().changed_files == ["b"]


def test_parents_in_conflict_open_one_wormhole_and_then_the_agent_resolves_it(shop):
    first, second = shop.approved("echo 11 > price.txt"), shop.approved("echo 12 > price.txt")
    child = shop.run(shop.card(first, second, shop.approved("echo 1 > third")))
    assert child.status == "blocked"
    assert all(word in question(child).text for word in (first.id, second.id, "price.txt"))

    shop.do("collapse", child)
    child = shop.run(child, "test -f third; grep -q '<<<<<<<' price.txt")
    assert "conflicts in: price.txt" in shop.told
    assert (child.status, child.runs.last().outcome) == ("ready", "verify_failed")

    assert shop.run(child, "echo 13 > price.txt").status == "review"


def test_an_underlined_heading_is_no_conflict(shop):
    assert shop.run(shop.card(), r"printf 'Install\n=======\n' > guide.rst").status == "review"


def test_a_conflict_with_no_markers_reaches_the_agent_even_when_no_agent_met_it(shop):
    card = shop.run(shop.card(), "echo 11 > price.txt; exit 1")
    shop.repo.commit({"price.txt": None})
    Card.objects.filter(id=card.id).update(needs_catch_up=True, resume="gates")
    card = shop.run(card)
    assert card.status == "ready"
    assert "price.txt" in card.feedback
    assert shop.run(card).status == "review"


def test_a_reviewer_gets_exactly_the_commit_under_review_in_each_round(shop):
    shop.set(reviewer="reviewer")
    card = shop.run(shop.card(), "echo 1 > a")
    review = card.review_cards.get()
    shop.worktree(card).write({"a": "not committed"})
    reject = lambda run: shop.do("request-changes", card, actor=run, reason="More.")  # noqa: E731
    shop.run(review, f"cat a > {shop.root}/seen; echo mess > a; echo mess > stray", reject)
    assert shop.worktree(review).head() == card.commit
    shop.run(card.follow_ups.get(), "echo 2 > a")
    shop.run(review, f"cat a >> {shop.root}/seen; test ! -e stray")
    assert (shop.root / "seen").read_text() == "1\n2\n"
    assert shop.worktree(review).head() == fresh(card).commit
    assert fresh(card).status == "done"


@pytest.mark.parametrize(
    "script",
    [
        "true",
        f"git add -A; {GIT} commit -m all",
        f"git add -f .env keys; {GIT} commit -m forced; git rm -r --cached .env keys; {GIT} commit -m undone",
        r"printf '!.env\n!keys\n' > .gitignore",
    ],
)
def test_copied_files_are_there_and_never_in_the_branch(shop, script):
    shop.repo.write({".env": "KEY=dummy", "keys/one": "dummy"})
    shop.set(copy_files=[".env", "keys/", "absent", "README.md"])
    card = shop.run(shop.card(), f"grep -q dummy .env keys/one; echo 1 >> README.md; {script}")
    assert card.status == "review"
    assert set(shop.repo.git("log", "--format=", "--name-only", card.commit).split()) - {".gitignore"} == {
        "README.md",
        "price.txt",
    }
    assert shop.repo.git("show", f"{card.commit}:README.md") == "# Shop\n1"
    assert shop.worktree(card).read(".env") == "KEY=dummy"


@pytest.mark.parametrize(
    "mishap",
    [
        "git switch -c mine",
        "git switch --detach",
        "git switch --detach HEAD~",
        "git switch release",
        "git checkout --orphan nothing",
        "old=$(git branch --show-current); git switch --detach; git branch -D $old",
        f"{GIT} rebase --force-rebase --exec false HEAD~ || true",
        "rm .git",
        "rm .git; git init",
        'rm -r "$(git rev-parse --git-dir)"',
        'touch -t 202001010000 "$(git rev-parse --git-dir)/index.lock"',
    ],
)
def test_work_survives_what_an_agent_does_to_its_worktree(shop, mishap):
    shop.repo.git("branch", "release")
    card = shop.run(shop.card(), f"echo 1 > before; git add -A; {GIT} commit -m before; {mishap}; echo 2 > after")
    assert card.status == "review", card.reason
    assert {"before", "after"} <= set(shop.repo.files(card.branch))
    assert shop.worktree(card).git("status", "--porcelain", "--branch") == f"## {card.branch}"
    assert shop.repo.head("release") == shop.repo.head("main")


@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_a_conflict_that_an_agent_left_half_done_is_sent_back(shop, verb):
    card = shop.run(shop.card(), "echo 11 > price.txt; exit 1")
    shop.repo.commit({"price.txt": "12\n"})
    card = shop.run(card, f"{GIT} {verb} main || true")
    assert (card.status, card.runs.last().outcome) == ("ready", "verify_failed")
    assert shop.run(card, "echo 13 > price.txt").status == "review"


def test_a_deleted_worktree_comes_back_with_its_commits_and_is_set_up_again(shop):
    shop.set(setup=f"echo once >> {shop.root}/setups")
    card = shop.run(shop.card(max_retries=5), "echo 1 > a; exit 1")
    card = shop.run(card, 'rm -rf "$PWD"; exit 1')
    assert shop.run(card, "test -f a").status == "review"
    assert (shop.root / "setups").read_text() == "once\nonce\n"


def test_preparing_can_be_cut_short_before_any_git_command(shop, monkeypatch):
    class Killed(BaseException):
        pass

    shop.repo.write({".env": "dummy"})
    shop.set(copy_files=[".env"])
    parents = shop.approved("echo 1 > a"), shop.approved("echo 2 > b")
    real, left = Repository.execute, [0]

    def execute(self, argv, **options):
        if {"update-ref", "worktree", "reset", "merge", "add", "commit", "check-ignore"} & set(argv):
            left[0] -= 1
            if left[0] == 0:
                raise Killed
        return real(self, argv, **options)

    monkeypatch.setattr(Repository, "execute", execute)
    for step in range(1, 100):
        card, left[0] = shop.card(*parents), step
        try:
            worktrees.prepare(card)
            break
        except Killed:
            worktrees.prepare(fresh(card))
        assert worktrees.snapshot(fresh(card)).changed_files == ["a", "b"]
        assert shop.worktree(card).read(".env") == "dummy"
    assert step > 8
    assert len(shop.repo.lanes()) == step + 2


def test_a_merge_that_a_crash_left_half_done_is_not_taken_for_work(shop):
    card = shop.run(shop.card(), "echo 11 > price.txt")
    theirs = shop.repo.commit({"price.txt": "12\n"})
    assert commits.start_merge(Checkout(Repository(shop.repo.path), shop.worktree(card).path), theirs)
    assert worktrees.snapshot(card).commit == card.commit


def test_a_moved_repository_holds_its_cards_until_the_board_is_pointed_at_it(shop):
    card = shop.run(shop.card(), "echo 1 > a; exit 1")
    shop.repo.path.rename(shop.root / "moved")
    card = shop.run(card)
    assert "If it has moved" in question(card).text
    assert question(card).scope == "worktrees"
    shop.do("set-default-workdir", slug="main", path=str(shop.root / "moved"))
    shop.do("collapse", card)
    assert shop.run(card, "test -f a; git status").status == "review"


@pytest.mark.parametrize("fault", ["has no branch trunk", "has no commits yet", "has no branch checked out"])
def test_a_repository_with_no_base_says_what_to_do(shop, fault):
    if "trunk" in fault:
        shop.repo.git("branch", "trunk")
        shop.set(base_branch="trunk")
        shop.repo.git("branch", "--delete", "trunk")
    elif "commits" in fault:
        shop.set(repository=str(make_repository(shop.root / "empty", {})))
    else:
        shop.repo.git("switch", "--detach")
    card = shop.run(shop.card())
    assert fault in question(card).text
    assert (question(card).scope, card.attempts) == ("worktrees", 0)


def test_a_stale_lock_on_a_cards_own_branch_is_cleared(shop):
    card = shop.run(shop.card(), "echo 1 > a; exit 1")
    lock = shop.repo.path / ".git/refs/heads" / f"{card.branch}.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    assert shop.run(card, "echo 2 > a").status == "review"


def test_a_founder_gets_a_set_up_worktree_and_solve_commits_their_edits(shop):
    shop.set(setup=f"test -e {shop.root}/mended")
    card = shop.card(assignee=None)
    shop.do("start", card)
    shop.jobs()
    assert "setup command" in question(card).text
    (shop.root / "mended").touch()
    shop.do("collapse", card)
    shop.jobs(everything=True)
    assert card.events.filter(kind="workspace_ready").exists()
    shop.worktree(card).write({"mine": "1"})
    shop.do("solve", card)
    assert "mine" in shop.repo.files(shop.run(card).commit)


def test_set_default_workdir_takes_a_repository_and_says_what_to_do_with_anything_else(shop):
    shop.do("set-default-workdir", slug="main")
    with pytest.raises(RefusalError, match="set-default-workdir"):
        shop.card(workspace="worktree")
    (shop.repo.path / "src").mkdir()
    for path, way in {
        shop.root / "home": "dir:PATH",
        shop.root / "no": "no folder",
        f"{shop.repo}/src": "inside",
    }.items():
        with pytest.raises(RefusalError, match=way):
            shop.do("set-default-workdir", slug="main", path=str(path))
    shop.do("set-default-workdir", slug="main", path=str(shop.repo))
    assert shop.card().workspace_kind == "scratch"
    assert shop.run(shop.card(workspace="worktree"), "test -f price.txt").status == "done"


def test_a_card_stopped_before_its_worktree_was_made_gets_none(shop):
    shutil.rmtree(shop.repo.path)
    assert worktrees.snapshot(shop.card()) is None


def test_without_git_a_worktree_card_says_so(shop, monkeypatch):
    monkeypatch.setenv("PATH", str(shop.root))
    card = shop.run(shop.card())
    assert (card.status, card.attempts) == ("blocked", 0) and "git is not on the cockpit's PATH" in card.reason

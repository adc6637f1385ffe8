"""Commits travel between workers through the board's remote."""

import socketserver
import tempfile
import threading
import types

import pytest
from django.utils import timezone

from cockpit.doctor import repositories
from cockpit.doctor.findings import Probe
from kanban.errors import RefusalError
from kanban.jobs import enqueue
from kanban.models import Card, Job, Landing, Remote, Run
from kanban.workspaces import diff, travel
from kanban.workspaces.location import location
from tests.support.board import fresh
from tests.support.git import make_repository
from tests.support.programs import program
from tests.workspaces.test_pull_requests import GitHub


def approved(machines, worker, script, *parents):
    card = machines.run(worker, machines.shop.card(*parents), script)
    machines.do("approve", card)
    return fresh(card)


def test_work_is_built_reviewed_reworked_merged_and_cleared_away_on_changing_workers(machines):
    machines.shop.set(reviewer="reviewer", verify="test -e price.txt")
    card = machines.run("one", machines.shop.card(), "echo 11 > price.txt")
    assert (card.status, card.files_on) == ("review", None)
    assert machines.remote.head(card.branch) == card.commit

    machines.do("request-changes", card, reason="Add tax.")
    machines.run("two", card.follow_ups.get(), "grep 11 price.txt; echo 2 > tax.txt")
    machines.do("request-changes", card, reason="More tax.")
    machines.run("one", card.follow_ups.get(status="ready"), "grep 2 tax.txt; echo 3 > tax.txt")
    assert [change.path for change in diff.compare(fresh(card)).changes] == ["price.txt", "tax.txt"]
    assert [change.path for change in diff.compare(fresh(card), since_review=True).changes] == ["tax.txt"]

    machines.run("two", card.review_cards.get(), "grep 3 tax.txt")
    machines.do("merge", card)
    machines.jobs("two")
    assert machines.remote.git("show", "main:tax.txt") == "3"
    assert Landing.objects.get().pushed is True

    machines.do("finalize", card)
    machines.jobs("two")
    assert (machines.remote.lanes(), fresh(card).branch) == ([], "")
    assert [each["reason"] for each in machines.do("gc").data["kept"]] == []
    for name in ("one", "two"):
        with machines.on(name):
            assert list(machines.home(name).glob("workspaces/*/t_*")) == []
            assert list(machines.home(name).glob("clones/*/.git/refs/heads/lane/*/*")) == []


def test_a_child_builds_on_parents_from_other_workers(machines):
    parents = [approved(machines, name, f"touch {name}") for name in ("one", "two")]
    child = machines.run("one", machines.shop.card(*parents), "cat one two > both")
    assert machines.remote.files(child.commit) == ["README.md", "both", "one", "price.txt", "two"]


def test_a_card_gathers_what_it_handed_out_to_other_workers(machines):
    machines.shop.set(orchestrator="writer")
    parts = []

    def hand_out(run):
        parts.extend(machines.shop.board.card(name, actor=run, assignee="builder") for name in ("one", "two"))

    whole = machines.run("one", machines.shop.card(assignee="writer"), "touch plan", hand_out)
    for part in parts:
        machines.run(part.title, part, f"cat plan > {part.title}")
    whole = machines.run("two", whole, "exit 1")
    assert whole.status == "review"
    assert machines.remote.files(whole.commit) == ["README.md", "one", "plan", "price.txt", "two"]


def test_a_pull_request_is_opened_by_one_worker_and_its_squash_is_followed_by_another(machines, monkeypatch):
    program("gh")
    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/api", GitHub) as github:
        github.requests, github.remote, github.signed_in = [], machines.remote, True
        (machines.shop.root / "home/config.yml").write_text(f"http_unix_socket: {github.server_address}\n")
        given = {"CONFIG_DIR": machines.shop.root / "home", "HOST": "github.localhost", "NO_UPDATE_NOTIFIER": "1"}
        given |= {"TOKEN": "dummy", "ENTERPRISE_TOKEN": "dummy"}
        for name, value in given.items():
            monkeypatch.setenv(f"GH_{name}", str(value))
        threading.Thread(target=github.serve_forever, args=[0.02], daemon=True).start()
        # In place of ssh, it runs git's other half on the test's own repository.
        ssh = machines.shop.root / "ssh"
        ssh.write_text(f'GIT_PROTOCOL=version=2 exec "${{2%% *}}" "{machines.remote}"')
        monkeypatch.setenv("GIT_SSH_COMMAND", f"sh {ssh}")
        monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
        machines.do("set-default-workdir", slug="main", path=machines.path, url="git@github.localhost:acme/shop.git")
        machines.shop.set(lands_by="pull-request")
        card = approved(machines, "one", "touch new")
        machines.do("merge", card)
        machines.jobs("two")
        assert Landing.objects.get().detail == ""
        assert (Landing.objects.get().state, github.requests[0]["headRefName"]) == ("pull_request", card.branch)

        machines.remote.git("update-ref", "refs/pull/1/head", card.commit)  # As GitHub does.
        squash = machines.shop.repo.commit({"new": ""}, "Squashed")
        machines.shop.repo.git("push", "origin", "main")
        github.requests[0] |= {"state": "MERGED", "mergeCommit": {"oid": squash}, "headRefOid": card.commit}
        machines.jobs("one")
        github.shutdown()
    machines.do("finalize", card)
    machines.jobs("two")
    assert machines.remote.lanes() == []
    assert [change.path for change in diff.compare(fresh(card)).changes] == ["new"]


def test_a_worker_tidies_away_its_copy_of_what_another_worker_freed(machines):
    card, going_on = (machines.run("one", machines.shop.card(), "touch new") for _ in range(2))
    machines.do("approve", card)
    machines.do("finalize", card, unmerged="drop")
    machines.jobs("two")
    enqueue("tidy_files")
    machines.jobs("one")
    assert Job.objects.get().error == ""
    with machines.on("one"):
        assert (location(card).exists(), location(going_on).exists()) == (False, True)


def test_the_doctor_looks_at_the_remote_and_not_at_the_folder(machines):
    def said():
        return str([list(each.look()) for each in repositories.check() if isinstance(each, Probe)])

    assert "has its base branch, main" in said()
    with machines.remote_away():
        assert "cannot be reached" in said()


def test_history_that_an_agent_rewrote_replaces_the_branch_and_every_copy(machines):
    card = machines.run("one", machines.shop.card(), "touch wrong")
    machines.do("request-changes", card, reason="Start again.")
    machines.run("two", card.follow_ups.get(), "git reset --hard main; touch right")
    machines.do("request-changes", card, reason="Go on.")
    machines.run("one", card.follow_ups.get(status="ready"), "touch more")
    assert machines.remote.files(card.branch) == ["README.md", "more", "price.txt", "right"]


def test_a_run_waits_for_a_remote_that_is_away_and_its_card_moves_only_after_the_push(machines, monkeypatch):
    away, seen = machines.shop.root / "unplugged", []

    def sleep(seconds):
        seen.append((fresh(card).status, Run.objects.get().step))
        away.rename(machines.remote.path)

    monkeypatch.setattr(travel, "time", types.SimpleNamespace(sleep=sleep, monotonic=lambda: 0))
    card = machines.shop.card()
    card = machines.run("one", card, f"touch new; mv '{machines.remote}' '{away}'")
    assert seen == [("running", "Waiting for the git remote, which cannot be reached.")]
    assert card.status == "review"
    assert "new" in machines.remote.files(card.branch)


def test_work_that_could_not_be_pushed_goes_back_to_its_worker_and_is_not_done_again(machines, monkeypatch):
    monkeypatch.setattr(travel, "PATIENCE_SECONDS", -1)
    away = machines.shop.root / "unplugged"
    card = machines.run("one", machines.shop.card(), f"touch new; mv '{machines.remote}' '{away}'")
    assert (card.status, card.files_on.name, card.commit) == ("blocked", "one", "")
    assert "cannot be reached" in card.open_wormhole.questions.get().text

    away.rename(machines.remote.path)
    machines.do("collapse", card)
    assert machines.claim("two") is None
    card = machines.run("one", card, "exit 1")
    assert (card.status, card.files_on) == ("review", None)
    assert "new" in machines.remote.files(card.commit)


def test_a_push_that_the_remote_refuses_says_why_and_keeps_the_work(machines):
    machines.remote.hook("update", 'git cat-file -e "$3:huge" 2>/dev/null && { echo Too large; exit 1; }; exit 0')
    card = machines.run("one", machines.shop.card(), "touch huge small")
    assert (card.status, card.files_on.name) == ("blocked", "one")
    assert "Too large" in card.open_wormhole.questions.get().text
    machines.do("handoff", card, to="writer")
    machines.do("collapse", card)
    card = machines.run("one", card, "rm huge")
    assert machines.remote.files(card.commit) == ["README.md", "price.txt", "small"]


def test_a_merge_waits_for_the_remote_and_takes_in_a_base_that_moved_while_it_was_checked(machines):
    card, laptop = approved(machines, "one", "touch new"), machines.shop.repo
    laptop.commit({"theirs": ""})
    machines.shop.set(verify=f'git -C "{laptop}" push --quiet origin main || true')
    machines.do("merge", card)
    with machines.remote_away():
        machines.jobs("two")
    assert Landing.objects.get().state == "queued"
    assert "cannot be reached" in Landing.objects.get().detail
    for name in ("two", "one"):
        assert "new" not in machines.remote.files("main")
        machines.jobs(name)
    assert machines.remote.files("main") == ["README.md", "new", "price.txt", "theirs"]
    assert (Landing.objects.get().state, Landing.objects.get().detail) == ("merged", "")


def test_a_protected_base_fails_the_merge_with_the_remotes_words(machines):
    card = approved(machines, "one", "touch new")
    machines.remote.hook("update", "echo The branch is protected; exit 1")
    machines.do("merge", card)
    machines.jobs("two")
    assert Landing.objects.get().state == "failed"
    assert "The branch is protected" in Landing.objects.get().detail


def test_a_merge_by_hand_on_the_remote_is_seen_by_finalize(machines):
    card = approved(machines, "one", "touch new")
    machines.remote.git("update-ref", "refs/heads/main", card.commit)
    machines.do("finalize", card)
    assert not fresh(card).unmerged


def test_an_unmerged_branch_stays_on_the_remote_until_a_founder_drops_it(machines):
    card = approved(machines, "one", "touch new")
    machines.do("finalize", card, unmerged="keep")
    with machines.remote_away():
        machines.jobs("two")
    assert "cannot be reached" in Job.objects.get(kind="free_workspace").error
    machines.jobs("two")
    machines.do("gc")
    assert machines.remote.lanes() == [card.branch]
    machines.do("gc", drop=[card.id])
    assert machines.remote.lanes() == []


def test_a_persons_edits_on_the_worker_and_their_pushes_are_both_handed_in(machines):
    card = machines.shop.card(assignee=None)
    machines.do("start", card)
    machines.jobs("two")
    card, laptop = fresh(card), machines.shop.repo
    assert machines.do("show", card).data["workspace"] == str(machines.home("two") / "workspaces/worktree" / card.id)
    with machines.on("two"):
        (location(card) / "on the worker").touch()
    laptop.git("fetch")
    laptop.git("checkout", card.branch)
    laptop.commit({"on the laptop": ""})
    laptop.git("push")

    machines.do("solve", card, artifacts=["on the worker"])
    assert machines.claim("one") is None
    card = machines.run("two", card)
    assert machines.remote.files(card.commit) == ["README.md", "on the laptop", "on the worker", "price.txt"]
    assert (card.files_on, card.attachments.get().filename) == (None, "on the worker")


def test_unpin_pushes_a_persons_worktree_so_that_another_worker_goes_on_with_it(machines):
    card = machines.shop.card(assignee=None)
    machines.do("start", card)
    machines.jobs("two")
    with machines.on("two"):
        (location(fresh(card)) / "begun").touch()
    with pytest.raises(RefusalError, match="Park it first"):
        machines.do("unpin", card)
    machines.do("handoff", card, to="builder")
    assert "Its work is pushed" in machines.do("unpin", card).text
    assert machines.run("one", card, "cat begun").status == "review"


def test_a_repository_with_no_remote_is_refused_with_what_to_do(machines):
    lone = make_repository(machines.shop.root / "lone")
    for verb, values in (
        ("set-default-workdir", {"slug": "main", "path": str(lone)}),
        ("set-board", {"slug": "main", "repository": str(lone)}),
        ("create", {"title": "Change it", "board": "main", "workspace": f"worktree:{lone}"}),
    ):
        with pytest.raises(RefusalError, match="git remote add origin URL"):
            machines.do(verb, **values)

    Remote.objects.all().delete()
    card = machines.run("one", machines.shop.card())
    assert "git remote add origin URL" in card.open_wormhole.questions.get().text
    with pytest.raises(RefusalError, match="cannot be reached"):
        machines.do("set-default-workdir", slug="main", path=machines.path, url=f"{machines.remote}-mistyped")
    with pytest.raises(RefusalError, match="Leave the user and password out"):
        machines.do("set-default-workdir", slug="main", path=machines.path, url="http://founder:pass@127.0.0.1:1/a")
    machines.do("set-default-workdir", slug="main", path=machines.path, url=str(machines.remote))
    machines.do("collapse", card)
    assert machines.run("one", card, "touch new").status == "review"


def test_a_repository_that_only_a_worker_has_gives_its_remote_and_its_ignored_files(machines):
    path = machines.home("two") / "shop"
    with machines.on("two"):
        machines.remote.clone(path).write({".env": "KEY=1"})
    machines.shop.set(repository=str(path), base_branch="main", copy_files=[".env"])
    card = machines.run("two", machines.shop.card(), "cp .env seen")
    assert machines.remote.files(card.commit) == ["README.md", "price.txt", "seen"]
    with pytest.raises(RefusalError, match="Push it to the remote"):
        machines.shop.set(base_branch="develop")


@pytest.mark.parametrize("choice", ["keep", "drop"])
def test_deleting_a_board_clears_every_worker_and_keeps_what_was_asked_for(machines, choice):
    built = machines.run("one", machines.shop.card(), "touch new")
    scratch = machines.run("two", machines.shop.card(workspace="scratch"), "echo 1 > notes")
    with pytest.raises(RefusalError, match="scratch files"):
        machines.do("delete-board", slug="main", unmerged=choice)
    machines.do("attach", scratch, filename="a.txt", content_base64="YQ==")
    machines.do("delete-board", slug="main", unmerged=choice, files=choice)
    Job.objects.update(due_at=timezone.now())
    machines.jobs("one")
    assert not Card.objects.exists()
    assert machines.remote.lanes() == [built.branch] * (choice == "keep")
    for name, kept in (("one", "*-a.txt"), ("two", "notes")):
        with machines.on(name):
            assert list(machines.home(name).glob("workspaces/*/t_*")) + list(machines.home(name).glob("runs/*")) == []
            assert len(list(machines.home(name).rglob(kept))) == (choice == "keep")

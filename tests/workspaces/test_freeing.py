import shutil
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.errors import ForbiddenError, RefusalError
from kanban.folders import run_folder, workspaces_root
from kanban.jobs import enqueue
from kanban.models import Job, Run
from kanban.workspaces import worktrees
from tests.support.board import fresh
from tests.support.cockpit import eventually


def kept(shop, **values):
    return {each["task_id"]: each["reason"] for each in shop.do("gc", **values).data["kept"]}


def finalize(shop, card, **values):
    shop.do("finalize", card, **values)
    shop.jobs()


def test_finalizing_frees_a_merged_worktree_and_touches_nothing_else(shop):
    shop.set(reviewer="reviewer")
    shop.repo.git("worktree", "add", shop.root / "on-a-disk")
    (shop.root / "on-a-disk").rename(shop.root / "unplugged")
    card = shop.run(shop.card(), f"ln -s '{shop.repo}' link")
    review = shop.run(card.review_cards.get())
    other = shop.run(shop.card(), "echo 1 > b")
    shop.merge(card)
    finalize(shop, card)
    assert not shop.worktree(card).path.exists()
    assert not shop.worktree(review).path.exists()
    assert shop.repo.lanes() == [other.branch]
    assert len(shop.repo.git("worktree", "list").splitlines()) == 3
    assert shop.repo.read("price.txt") == "10\n"
    shop.repo.git("fsck", "--full")


def test_unmerged_work_is_kept_until_a_founder_drops_it(shop):
    card = shop.approved("echo 1 > a")
    with pytest.raises(RefusalError, match="Finalize or discard"):
        shop.do("gc", drop=[card.id])
    finalize(shop, card, unmerged="keep")
    assert "is not merged" in kept(shop)[card.id]
    shop.do("gc", drop=[card.id], dry_run=True)
    assert (shop.repo.lanes(), shop.worktree(card).read("a")) == ([card.branch], "1\n")
    shop.do("gc", drop=[card.id])
    assert (shop.repo.lanes(), shop.worktree(card).path.exists()) == ([], False)


def test_kept_work_goes_once_it_has_been_merged_by_hand(shop):
    card = shop.approved("echo 1 > a")
    finalize(shop, card, unmerged="keep")
    shop.repo.git("merge", card.branch)
    assert kept(shop) == {}
    assert (shop.repo.lanes(), fresh(card).unmerged) == ([], False)


def test_dropped_work_does_not_come_back_in_a_child(shop):
    parent = shop.approved("echo 1 > a")
    finalize(shop, parent, unmerged="drop")
    assert shop.repo.lanes() == []
    assert shop.run(shop.card(parent), "test ! -e a").status == "done"


def test_discarding_frees_an_unchanged_worktree_once_its_run_has_ended(shop):
    run = shop.board.running()
    worktrees.prepare(run.card)
    shop.do("discard", run.card)
    shop.jobs()
    assert shop.worktree(run.card).path.exists()
    shop.board.settle(run)
    shop.jobs(everything=True)
    assert (shop.repo.lanes(), shop.worktree(run.card).path.exists(), Job.objects.count()) == ([], False, 0)


def test_a_founders_uncommitted_files_outlive_a_discard(shop):
    card = shop.card(assignee=None)
    shop.do("start", card)
    shop.jobs()
    shop.worktree(card).write({"draft": "mine"})
    shop.do("discard", card)
    shop.jobs()
    assert "uncommitted" in kept(shop)[card.id]
    assert shop.worktree(card).read("draft") == "mine"


@pytest.mark.parametrize("since", ["uncommitted", "committed", "undone", "checked out"])
def test_a_merged_card_is_kept_if_freeing_it_would_now_lose_something(shop, since):
    card = shop.approved("echo 1 > a")
    shop.merge(card)
    if since == "undone":
        shop.repo.git("reset", "--hard", "HEAD~")
    elif since == "checked out":
        shop.repo.git("switch", "--ignore-other-worktrees", card.branch)
    else:
        getattr(shop.worktree(card), "write" if since == "uncommitted" else "commit")({"a": "more"})
    finalize(shop, card)
    assert card.id in kept(shop)
    assert (shop.repo.lanes(), shop.worktree(card).path.exists()) == ([card.branch], True)


def test_what_a_check_left_does_not_hold_a_worktree_and_is_saved(shop):
    shop.repo.write({".env": "dummy"})
    shop.set(verify="echo ok > report", copy_files=[".env"])
    card = shop.approved("echo 1 > a")
    shop.merge(card)
    finalize(shop, card)
    assert shop.repo.lanes() == []
    assert shop.repo.files(f"refs/cockpit/leftovers/{card.id}") == ["README.md", "a", "price.txt", "report"]


def test_a_users_folder_is_never_deleted(shop):
    card = shop.run(shop.card(workspace=f"dir:{shop.repo}"), "echo 1 > a")
    finalize(shop, card, unmerged="drop")
    assert shop.do("gc").data["removed"] == []
    assert shop.repo.read("a") == "1\n"


def test_scratch_goes_only_by_gc_and_only_when_nothing_waits_to_read_it(shop):
    script = f"mkdir locked; ln -s '{shop.repo}' locked/link; chmod 500 locked"
    card = shop.run(shop.card(workspace="scratch"), script)
    child, folder = shop.card(card, workspace="scratch"), shop.worktree(card).path
    assert kept(shop) == {card.id: "Its card is done."}
    finalize(shop, card)
    assert child.id in kept(shop)[card.id]
    shop.run(child)
    assert f"Would remove {folder}" in shop.do("gc", dry_run=True).text
    assert folder.exists()
    shop.do("gc")
    assert not folder.exists()
    assert shop.repo.read("price.txt") == "10\n"


def test_gc_follows_no_link_and_keeps_what_it_did_not_make(shop):
    card = shop.run(shop.card(workspace="scratch"))
    finalize(shop, card)
    folder = shop.worktree(card).path
    folder.rmdir()
    folder.symlink_to(shop.repo.path)
    (folder.parent / "mine").mkdir()
    (workspaces_root() / "review").symlink_to(shop.root)
    reply = shop.do("gc").data
    assert reply["removed"] == []
    assert [each["reason"] for each in reply["kept"]] == ["No card accounts for it.", "It is a link.", "It is a link."]
    assert (folder / "price.txt").exists()


def test_a_worktree_whose_repository_has_gone_is_kept(shop):
    card = shop.approved("echo 1 > a")
    shutil.rmtree(shop.repo.path)
    finalize(shop, card, unmerged="keep")
    assert "no git repository" in kept(shop)[card.id]
    assert shop.worktree(card).read("a") == "1\n"


def test_a_run_cannot_collect_or_merge(shop):
    card = shop.approved("echo 1 > a")
    run = shop.board.running()
    for verb, target in (("gc", None), ("merge", card), ("push", card)):
        with pytest.raises(ForbiddenError):
            shop.do(verb, target, actor=run)


def test_run_logs_expire_after_thirty_days(shop):
    old, recent = (shop.run(shop.card(workspace="scratch")).runs.get() for _ in range(2))
    for run, days in ((old, 31), (recent, 29)):
        Run.objects.filter(id=run.id).update(ended_at=timezone.now() - timedelta(days=days))
    enqueue("housekeeping")
    shop.jobs()
    assert [run_folder(run.id).exists() for run in (old, recent)] == [False, True]
    assert fresh(old).outcome == "completed"
    assert shop.do("gc", log_retention_days=7).data["run_logs"] == 1
    assert not run_folder(recent.id).exists()


def test_a_freed_worktree_is_deleted_even_if_the_server_stops_first(shop, data_folder, monkeypatch):
    first, second = (shop.run(shop.card()) for _ in range(2))
    shop.do("finalize", first)
    shop.jobs()
    eventually(lambda: not list(data_folder.glob(".trash/*")))

    with monkeypatch.context() as stopped:
        stopped.setattr(threading.Thread, "start", lambda thread: None)
        shop.do("finalize", second)
        shop.jobs()
    assert len(list(data_folder.rglob("README.md"))) == 1 and not shop.worktree(second).path.exists()
    enqueue("housekeeping")
    shop.jobs()
    assert not list(data_folder.rglob("README.md"))

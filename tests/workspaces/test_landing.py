import pytest

from kanban.errors import RefusalError
from kanban.jobs import enqueue
from kanban.models import Card, Landing, Link
from kanban.workspaces import advance, landing
from tests.support.board import fresh

GIT = "git -c user.name=founder -c user.email=founder@example.com"


def test_merge_checks_the_merged_result_and_then_advances_a_clean_checkout(shop):
    card = shop.approved("echo 1 > a")
    before = shop.repo.commit({"b": "2\n"})
    shop.repo.write({"notes": "untracked"})
    shop.set(setup="cat a b > built", verify=f"cat built > {shop.root}/seen; git rev-parse main >> {shop.root}/seen")
    landed = shop.merge(card)
    assert (shop.root / "seen").read_text() == f"1\n2\n{before}\n"
    assert (landed.state, landed.merge_commit, landed.pushed) == ("merged", shop.repo.head(), None)
    assert shop.repo.git("log", "-1", "--format=%P").split() == [before, card.commit]
    assert (shop.repo.read("a"), shop.repo.git("status", "--porcelain")) == ("1\n", "?? notes")
    assert "built" not in shop.repo.files()
    assert not fresh(card).unmerged
    assert len(shop.repo.git("worktree", "list").splitlines()) == 2


def test_merge_is_refused_unless_there_is_approved_work_at_that_commit(shop):
    card = shop.run(shop.card(), "echo 1 > a")
    with pytest.raises(RefusalError, match="needs a card in done"):
        shop.do("merge", card)
    shop.do("approve", card)
    with pytest.raises(RefusalError, match="not 0000000"):
        shop.do("merge", card, commit="0000000")
    with pytest.raises(RefusalError, match="nothing to merge"):
        shop.do("merge", shop.run(shop.card()))
    shop.do("merge", card, commit=card.commit[:8])
    with pytest.raises(RefusalError, match="being merged"):
        shop.do("merge", card)
    shop.jobs()
    with pytest.raises(RefusalError, match="already merged"):
        shop.do("merge", card)


def test_a_checkout_on_another_branch_is_left_alone(shop):
    card = shop.approved("echo 1 > a")
    shop.repo.git("switch", "--create", "mine")
    shop.repo.write({"price.txt": "editing"})
    assert shop.merge(card).state == "merged"
    assert "a" in shop.repo.files("main")
    assert shop.repo.git("status", "--porcelain", "--branch") == "## mine\n M price.txt"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"price.txt": "editing"}, "uncommitted changes"),
        ({"a": "mine"}, "would be overwritten"),
        ({"a": "mine", ".git/info/exclude": "a"}, "would be overwritten"),
        ({".git/index.lock": ""}, "index.lock is in the way"),
        ({".git/refs/heads/main.lock": ""}, "main.lock is in the way"),
    ],
)
def test_nothing_of_the_users_is_overwritten_and_the_merge_can_be_asked_for_again(shop, files, said):
    card, before = shop.approved("echo 1 > a; echo 2 > b"), shop.repo.head()
    shop.repo.write(files)
    failed = shop.merge(card)
    assert (failed.state, fresh(card).status, shop.repo.head()) == ("failed", "done", before)
    assert said in failed.detail
    assert {name: shop.repo.read(name) for name in files} == files
    assert not (shop.repo.path / "b").exists()

    shop.repo.write(dict.fromkeys(files))
    shop.repo.git("restore", ".")
    assert shop.merge(card).state == "merged"


def test_a_base_that_is_being_rebased_is_not_moved(shop):
    card = shop.approved("echo 1 > a")
    before = shop.repo.commit({"b": "1"})
    shop.repo.git("rebase", "--force-rebase", "--exec", "false", "HEAD~", check=False)
    assert "being rebased" in shop.merge(card).detail
    assert shop.repo.head("main") == before


def test_a_conflict_goes_back_to_the_agent_and_through_review_again(shop):
    shop.set(setup="! grep '<<<<<<<' price.txt")
    card = shop.approved("echo 11 > price.txt")
    before = shop.repo.commit({"price.txt": "12\n"})
    assert shop.merge(card).state == "failed"
    assert (shop.repo.head(), shop.repo.git("status", "--porcelain")) == (before, "")
    card = shop.run(card, "grep -q 12 price.txt; echo 13 > price.txt")
    assert "conflicts in: price.txt" in shop.told
    assert card.status == "review"
    shop.do("approve", card)
    assert shop.merge(card).state == "merged"
    assert shop.repo.read("price.txt") == "13\n"


def test_work_that_passes_alone_but_not_on_the_new_base_does_not_land(shop):
    shop.set(verify="if test -e a -a -e b; then echo both exist; exit 1; fi")
    first, second = shop.approved("echo 1 > a"), shop.approved("echo 1 > b")
    before = shop.merge(first).merge_commit
    assert shop.merge(second).state == "failed"
    assert shop.repo.head() == before
    assert shop.run(second, "test -e a; mv b c").status == "review"
    assert "both exist" in shop.told


def test_a_commit_made_on_the_base_during_the_checks_is_kept_and_checked_too(shop):
    card = shop.approved("echo 1 > a")
    commit = f"cd '{shop.repo}'; touch late; git add late; {GIT} commit -m late"
    shop.set(verify=f"echo run >> {shop.root}/checks; test -e late || {{ {commit}; }}")
    assert shop.merge(card).state == "merged"
    assert {"a", "late"} <= set(shop.repo.files())
    assert (shop.root / "checks").read_text() == "run\nrun\n"


@pytest.mark.parametrize("when", ["before the base moves", "between files and branch", "before it is recorded"])
def test_a_landing_that_is_cut_short_ends_in_one_merge(shop, monkeypatch, when):
    class Killed(BaseException):
        pass

    def die(*arguments):
        if when == "between files and branch":
            shop.repo.git("read-tree", "-m", "-u", *arguments[1:])
        raise Killed

    card = shop.approved("echo 1 > a")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(*((landing, "record_merge") if "recorded" in when else (advance, "advance")), die)
        shop.merge(card)
    shop.jobs()
    assert Landing.objects.get().merge_commit == shop.repo.git("rev-list", "--merges", "main")
    assert (fresh(card).unmerged, shop.repo.git("status", "--porcelain"), shop.repo.read("a")) == (False, "", "1\n")


def test_a_parent_lands_with_its_child(shop):
    parent = shop.approved("echo 1 > a")
    unrelated = shop.approved("echo 1 > c")
    shop.merge(shop.approved("echo 2 > b", parent))
    assert fresh(parent).merged_commit == parent.commit
    assert fresh(unrelated).unmerged


@pytest.mark.parametrize("fate", ["not done", "in review", "reworked", "discarded", "dropped"])
def test_a_parents_work_that_has_lost_its_approval_does_not_land_with_its_child(shop, fate):
    parent = shop.approved("echo 1 > a")
    child, before = shop.approved("echo 2 > b", parent), shop.repo.head()
    if fate == "dropped":
        shop.do("finalize", parent, unmerged="drop")
        shop.jobs()
    else:
        shop.do("reopen", parent, reason="Wrong.")
    if fate in ("in review", "reworked"):
        shop.run(parent, "echo 3 > a")
    if fate in ("reworked", "discarded"):
        shop.do("approve" if fate == "reworked" else "discard", parent)
    Link.objects.all().delete()
    failed = shop.merge(child)
    assert (failed.state, shop.repo.head()) == ("failed", before)
    assert parent.id in failed.detail
    assert fate in failed.detail
    if fate == "reworked":
        assert shop.merge(parent).state == shop.merge(child).state == "merged"
        assert shop.repo.read("a") == "3\n"


def test_a_child_that_added_nothing_does_not_hold_back_its_parent(shop):
    parent = shop.approved("echo 1 > a")
    assert shop.run(shop.card(parent)).commit == parent.commit
    assert shop.merge(parent).state == "merged"


def test_work_that_was_handed_out_lands_and_is_freed_only_as_one(shop):
    shop.set(orchestrator="writer")
    top = shop.card(assignee="writer")
    hand_out = lambda run: [shop.board.card(name, actor=run, assignee="builder") for name in "ab"]  # noqa: E731
    shop.run(top, "echo 0 > plan", hand_out)
    parts = [shop.run(part, f"cp plan {part.title}") for part in Card.objects.filter(lane="h")]
    with pytest.raises(RefusalError, match=f"as part of {top.id}"):
        shop.do("merge", parts[0])
    top = shop.run(top)
    assert (top.status, top.runs.last().changed_files) == ("review", ["a", "b", "plan"])
    shop.do("approve", top)
    assert shop.merge(top).state == "merged"
    shop.do("finalize", top)
    shop.jobs()
    assert shop.repo.lanes() == []


def test_a_merge_by_hand_is_noticed(shop):
    first, second, third = (shop.approved(f"echo 1 > {name}") for name in "abc")
    shop.repo.git("merge", first.branch)
    enqueue("housekeeping")
    shop.jobs()
    assert [fresh(card).unmerged for card in (first, second)] == [False, True]
    shop.repo.git("merge", second.branch, third.branch)
    before = shop.repo.head()
    assert (shop.merge(second).state, shop.repo.head()) == ("merged", before)
    shop.do("finalize", third)
    assert fresh(third).status == "archived"


def test_merges_are_unpushed_until_one_push_takes_them_all(shop):
    remote = shop.repo.add_remote()
    first, second = shop.approved("echo 1 > a"), shop.approved("echo 1 > b")
    assert [shop.merge(card).pushed for card in (first, second)] == [False, False]
    assert remote.head("main") != shop.repo.head()
    shop.do("push", first)
    shop.jobs()
    assert (remote.head("main"), remote.lanes()) == (shop.repo.head(), [])
    assert [each.pushed for each in Landing.objects.all()] == [True, True]
    with pytest.raises(RefusalError, match="already pushed"):
        shop.do("push", second)


@pytest.mark.parametrize("obstacle", ["pre-push", "pre-receive", "rejected"])
def test_a_push_that_is_refused_says_why_and_forces_nothing(shop, obstacle):
    remote = shop.repo.add_remote()
    card = shop.approved("echo 1 > a")
    shop.merge(card)
    if obstacle == "rejected":
        other = remote.clone(shop.root / "other")
        other.commit({"theirs": "1"})
        other.git("push")
    else:
        (shop.repo if obstacle == "pre-push" else remote).hook(obstacle, f"echo {obstacle} says no; exit 1")
    before = remote.head("main")
    shop.do("push", card)
    shop.jobs()
    assert (Landing.objects.get().pushed, remote.head("main")) == (False, before)
    assert obstacle in Landing.objects.get().detail

"""Real web processes and workers, each in a sandbox that hides every other one's folder."""

import shlex
import signal
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.cluster import apart
from tests.support.cockpit import eventually
from tests.support.git import make_repository

BUILD = """
ls "$HOME/../.." | xargs echo Sees:
sed -n 's/.* is kept at //p' | xargs cat > price.txt
echo Half way
until cockpit kanban show "$HERMES_KANBAN_TASK" | grep -q 'Go on'; do sleep 0.2; done
echo 'Prices rose.' > report.txt
cockpit flow solve "$HERMES_KANBAN_TASK" --summary Raised --artifact report.txt
"""


@pytest.mark.long
def test_a_card_is_built_on_one_worker_reviewed_on_another_merged_and_read_on_the_other_web_process(cluster, visit):
    laptop = make_repository(cluster.root / "shop", {"price.txt": "10\n"})
    remote = laptop.add_remote()
    first = apart(cluster.web(start=False), remote, laptop).start()
    second = apart(cluster.web(start=False), remote).start()
    building = apart(cluster.worker("building", "--label", "build", start=False), remote).start(wait=False)
    reviewing = apart(cluster.worker("reviewing", "--label", "review", start=False), remote).start(wait=False)
    for name, script, flags in (
        ("builder", BUILD, ["--label", "build"]),
        ("reviewer", "grep -qx 12 price.txt && echo The price is right", ["--label", "review", "--reviewer"]),
    ):
        first.run(
            "profile", "create", name, "--engine", "command", "--command", shlex.join(["bash", "-c", script]), *flags
        )
    first.flow("set-board", "main", "--repository", laptop, "--reviewer", "reviewer", "--verify", "test -s report.txt")
    card = first.card("Raise the price", "--assignee", "builder", "--workspace", "worktree", "--triage")
    (second.root / "new price.txt").write_text("12\n")
    second.flow("attach", card, "new price.txt")
    first.flow("promote", card)

    run = first.wait_for(card, "running")["runs"][0]["id"]
    page = visit(second)
    page.goto(f"{second.url}/c/{card}/runs/{run}/")
    expect(page.locator("#transcript")).to_contain_text("Half way")
    expect(page.get_by_text("Sees:")).to_have_text("Sees: building shop-origin.git")
    first.flow("comment", card, "Go on")
    expect(page.locator("#transcript")).to_contain_text(f"Recorded for {card}")

    first.wait_for(card, "done")
    [(review,)] = cluster.query("SELECT id FROM kanban_card WHERE reviews_id = ?", card)
    assert (cluster.worker_of(card), cluster.worker_of(review)) == ("building", "reviewing")
    building.stop(signal.SIGKILL)
    first.flow("merge", card)
    eventually(lambda: remote.git("show", "main:price.txt") == "12", what=lambda: cluster.log)
    eventually(lambda: first.run("flow", "finalize", card, status=None).returncode == 0)
    eventually(lambda: remote.lanes() == [], what=lambda: cluster.log)
    reviewing.stop(signal.SIGKILL)
    first.stop(signal.SIGKILL)

    assert not (second.home / "clones").exists()
    page.goto(f"{second.url}/c/{card}/diff/")
    expect(page.locator("main")).to_contain_text("price.txt")
    expect(page.locator("main")).to_contain_text("Prices rose.")
    page.goto(f"{second.url}/c/{card}/runs/{run}/")
    expect(page.locator("#transcript")).to_contain_text("Half way")
    assert "The price is right" in second.run("kanban", "log", review).stdout
    artifact = second.flow("attachments", card)["attachments"][-1]
    assert page.request.get(f"{second.url}/attachments/{artifact['id']}/").text() == "Prices rose.\n"
    assert (laptop.lanes(), laptop.read("price.txt")) == ([], "10\n")


@pytest.mark.long
def test_cards_that_two_workers_build_and_merge_at_once_all_land(cluster):
    laptop = make_repository(cluster.root / "shop")
    remote = laptop.add_remote()
    web = apart(cluster.web(start=False), remote).start()
    for name in ("one", "two"):
        apart(cluster.worker(name, "--label", name, start=False), remote).start(wait=False)
    web.flow("set-default-workdir", "main", laptop, "--remote", remote)
    web.flow("set-board", "main", "--auto-merge", "on", "--reviewer", "", "--verify", "test -e README.md")
    web.run("profile", "create", "builder", "--engine", "command", "--command", "bash -c 'touch $HERMES_KANBAN_TASK'")
    flags = ("--assignee", "builder", "--workspace", "worktree", "--label")
    cards = [web.card("Add a file", *flags, name) for name in ("one", "two") * 3]
    for card in cards:
        web.wait_for(card, "review", 120)
    for card in cards:
        web.flow("approve", card)
    eventually(lambda: remote.files("main") == ["README.md", *sorted(cards)], 120, lambda: cluster.log)
    for card in cards:
        eventually(lambda card=card: web.run("flow", "finalize", card, status=None).returncode == 0)
    eventually(lambda: remote.lanes() == [], what=lambda: cluster.log)
    assert len(remote.git("rev-list", "--merges", "main").split()) == len(cards)
    assert web.flow("gc")["kept"] == []
    assert "has its base branch, main" in web.run("doctor", status=None).stdout


@pytest.mark.long
def test_an_import_on_one_web_process_is_read_on_another(cluster, installation):
    installation.run("flow", "create-board", "shop")
    installation.agent("builder", "echo Said long ago")
    card = installation.serve().card("Count the stock", "--board", "shop", "--assignee", "builder")
    installation.wait_for(card, "done")
    installation.flow("attach", card, "--name", "stock.txt", "--base64", "MTI=")
    cluster.query("DELETE FROM kanban_event WHERE board_id = 'main' RETURNING id")
    cluster.query("DELETE FROM kanban_board RETURNING slug")
    first = cluster.web()
    second = apart(cluster.web(start=False)).start()
    installation.run("export", cluster.root / "moved.zip")
    first.run("import", cluster.root / "moved.zip")
    assert "Said long ago" in second.run("kanban", "log", card).stdout
    second.run("export", second.root / "again.zip")
    with zipfile.ZipFile(second.root / "again.zip") as archive:
        assert [archive.read(name) for name in archive.namelist() if name.startswith("attachments/")] == [b"12"]

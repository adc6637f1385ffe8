"""Logs and attachments are in the database, and folders keep their cards on their worker."""

import base64
import io
import os
import zipfile
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cockpit.reports.downloads import download
from kanban import attachments
from kanban.dispatch import keeper
from kanban.dispatch.kept import Kept
from kanban.errors import RefusalError
from kanban.folders import run_folder
from kanban.importers.export.writing import write_export
from kanban.importers.report import Report
from kanban.jobs import enqueue
from kanban.models import Attachment, Job, Machine, Remote, Run, StoredBlock, StoredFile
from kanban.queries.transcript import logs_of, raw_chunks, read_page
from kanban.storage import blocks, moving
from kanban.storage.logs import LogShipper
from kanban.workspaces.location import location
from tests.support.board import fresh


def scratch(machines, *parents, **values):
    return machines.shop.card(*parents, **{"workspace": "scratch"} | values)


def attach(machines, card, name, content):
    machines.do("attach", card, filename=name, content_base64=base64.b64encode(content).decode())
    return card.attachments.last()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("a\n", max_size=70).map(str.encode), max_size=4), st.integers(0, 200), st.integers(0, 200))
def test_a_file_that_was_stored_as_it_grew_reads_as_its_bytes_do(db, monkeypatch, pieces, start, end):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 3)
    monkeypatch.setattr(blocks, "_WRITTEN_AT_ONCE", 2)
    file, whole = StoredFile.objects.create(name=os.urandom(8).hex()), b""
    for piece in pieces:
        whole += piece
        blocks.extend(file, io.BytesIO(whole))
    content, end = blocks.Content(fresh(file)), min(end, len(whole))
    assert blocks.reader(file).read() == whole
    assert content[start:end] == whole[start:end]
    assert content.find(b"\n", start, end) == whole.find(b"\n", start, end)
    assert content.rfind(b"\n", start, end) == whole.rfind(b"\n", start, end)


def test_every_log_of_a_run_is_read_elsewhere_until_it_expires(machines):
    card = machines.run("one", scratch(machines, verify="echo checked"), "echo said; echo warned >&2")
    lines = [b"".join(raw_chunks(log)) for log in logs_of(card.runs.get())]
    assert lines == [b"said\n", b"warned\n", b"checked\n"]

    Run.objects.update(ended_at=timezone.now() - timedelta(days=2))
    enqueue("tidy_files")
    machines.jobs("one")
    with machines.on("one"):
        assert not run_folder(card.runs.get().id).exists()
    assert machines.do("gc").data["run_logs"] == 0
    assert len(logs_of(card.runs.get())) == 3
    assert machines.do("gc", log_retention_days=1).data["run_logs"] == 1
    assert not StoredBlock.objects.exists()


def test_a_live_log_is_followed_through_its_rotations_and_a_restart_of_its_worker(machines, monkeypatch):
    monkeypatch.setattr(keeper, "PART_BYTES", 100)
    monkeypatch.setattr(Kept, "is_live", True)
    scratch(machines)
    run, seen, cursor = machines.claim("one"), [], ""
    shipper, folder = LogShipper(run.id), machines.home("one") / f"runs/{run.id}/agent"
    with machines.on("one"):
        folder.mkdir(parents=True)
        printed = keeper.Log(str(folder / "stdout.log"))
    for number in range(60):
        with machines.on("one"):
            printed.write(f"{'ne' if number else 'line'} {number}\nli".encode())
            shipper.ship()
        page = read_page(logs_of(run)[0], after=cursor)
        seen, cursor = seen + [item.text for item in page.items if item.kind != "gap"], page.end
    printed.file.close()
    assert seen == [f"line {number}" for number in range(60)]

    with machines.on("one"):
        LogShipper(run.id).ship()
        on_disk = b"".join((folder / f"stdout.log{part}").read_bytes() for part in (".first", ".previous", ""))
    assert b"".join(raw_chunks(logs_of(run)[0])) == on_disk


def test_the_end_of_a_long_log_costs_as_few_queries_as_that_of_a_short_one(machines, django_assert_max_num_queries):
    card = machines.run("one", scratch(machines), "seq 1000000")
    run = card.runs.get()
    with django_assert_max_num_queries(5):
        assert read_page(logs_of(run)[0]).items[-1].text == "1000000"


def test_an_attachment_reaches_a_run_on_any_worker_and_goes_when_it_is_detached(machines):
    content, card = os.urandom(300_000), scratch(machines)
    kept = attach(machines, card, "plan.bin", content)
    assert not kept.path.exists()
    assert machines.do("attachments", card).data["attachments"][0]["stored_path"].endswith(f"/attachments/{kept.id}/")
    told = machines.shop.root / "told"
    machines.run("two", card, f"cp \"$(grep -o '/.*/attachments/.*' {told})\" {machines.shop.root}/copy")
    assert (machines.shop.root / "copy").read_bytes() == download(kept).content == content

    attachments.sweep_stored(older_than=0)
    assert download(kept).content == content
    Attachment.objects.all().delete()
    attachments.sweep_stored(older_than=0)
    assert not StoredFile.objects.filter(run=None).exists()


def test_detaching_deletes_the_stored_bytes(machines, django_capture_on_commit_callbacks):
    kept = attach(machines, scratch(machines), "a.txt", b"a")
    with django_capture_on_commit_callbacks(execute=True):
        machines.do("detach", attachment_id=kept.id)
    assert not StoredBlock.objects.exists()


def running_with_a_report(machines):
    card, run = scratch(machines), machines.claim("two")
    with machines.on("two"):
        location(card).mkdir(parents=True)
        (location(card) / "report.txt").write_text("Sales rose.")
        (location(card) / "key").symlink_to(machines.home("two") / "machine-id")
    return card, run


def test_a_run_names_files_on_its_worker_to_a_web_process_that_cannot_see_them(machines):
    card, run = running_with_a_report(machines)
    with pytest.raises(RefusalError, match=r"do not exist: nothing\.txt\."):
        machines.do("solve", card, actor=run, artifacts=["report.txt", "nothing.txt"])
    with pytest.raises(RefusalError, match="outside the workspace"):
        machines.do("attach", card, actor=run, path="key")
    machines.do("attach", card, actor=run, path="report.txt", filename="draft.txt")
    machines.do("solve", card, actor=run, artifacts=["report.txt"])
    assert [download(each).content for each in card.attachments.all()] == [b"Sales rose."] * 2

    context = machines.do("show", card, actor=run).data["worker_context"]
    assert f"Your workspace is {machines.home('two')}/" in context
    assert str(machines.home("web")) not in context
    listed = machines.do("attachments", card, actor=run).data["attachments"]
    with machines.on("two"), open(listed[0]["stored_path"]) as file:  # noqa: PTH123
        assert file.read() == "Sales rose."
    assert not Job.objects.exists()


def test_a_result_stands_while_its_worker_does_not_answer_and_its_artifacts_follow(machines):
    card, run = running_with_a_report(machines)
    machines.deaf.add("two")
    with pytest.raises(RefusalError, match="two has these files, and does not answer"):
        machines.do("attach", card, actor=run, path="report.txt")
    machines.do("solve", card, actor=run, artifacts=["report.txt", "key"])
    assert (fresh(run).result, card.attachments.count()) == ("completed", 0)
    machines.jobs("two")
    assert download(card.attachments.get(is_artifact=True, run=run)).content == b"Sales rose."
    assert "outside the workspace" in card.events.get(kind="artifacts_not_kept").payload["reason"]


def test_a_scratch_folder_with_files_keeps_its_card_its_review_and_its_follow_up(machines):
    assert machines.run("one", scratch(machines)).files_on is None
    machines.shop.set(reviewer="reviewer")
    card = scratch(machines)
    type(card).objects.filter(id=card.id).update(needs_review=True)
    card = machines.run("one", card, "touch draft")
    review = card.review_cards.get()
    assert machines.claim("two") is None
    Machine.objects.filter(name="one").update(seen_at=None)
    assert "Its files are on one, which is stopped" in machines.do("why", review).text
    Machine.objects.filter(name="one").update(seen_at=timezone.now())

    machines.do("request-changes", card, reason="Longer.")
    assert machines.claim("two") is None
    machines.run("one", card.follow_ups.get(), "cat draft")
    machines.run("one", review, "cat draft")
    machines.do("finalize", card)
    assert [each["path"] for each in machines.do("gc").data["removed"] if each["task_id"] == card.id] == [
        f"one:{machines.home('one')}/workspaces/scratch/{card.id}"
    ]
    assert fresh(card).files_on is None


def test_unpin_lets_a_card_go_on_without_its_files(machines):
    card = machines.run("one", scratch(machines), "touch draft; exit 1")
    assert "What is only on one stays there" in machines.do("unpin", card).text
    assert machines.run("two", card, "test ! -e draft").status == "done"


def test_cards_that_share_a_dir_go_to_the_worker_that_has_it(machines):
    folder = machines.home("two") / "site"
    with machines.on("two"):
        (folder / "blog").mkdir(parents=True)
    first, waiting = (scratch(machines, workspace=f"dir:{folder}") for _ in range(2))
    first = machines.run("one", first, "exit 1")
    assert (first.status, first.attempts, first.open_wormhole) == ("ready", 0, None)
    later = scratch(machines, workspace=f"dir:{folder}/blog")
    assert [fresh(card).files_on.name for card in (first, waiting, later)] == ["two"] * 3
    assert machines.claim("one") is None
    assert machines.run("two", first, "test -d blog").status == "done"
    machines.do("edit", later, workspace="scratch")
    assert fresh(later).files_on is None


def test_a_persons_scratch_folder_is_made_on_a_worker_and_let_go_if_it_stays_empty(machines, client):
    card = scratch(machines, assignee=None)
    client.force_login(User.objects.get(username="owner"))
    machines.do("start", card)
    assert "A worker is making its folder." in client.get(f"/c/{card.id}/").text
    machines.jobs("one")
    page = client.get(f"/c/{card.id}/").text
    assert "on the worker <b>one</b>" in page
    assert f"{machines.home('one')}/workspaces/scratch/{card.id}" in page
    machines.do("handoff", card, to="builder")
    machines.jobs("one")
    assert machines.run("two", card).status == "done"


def test_an_export_from_a_web_process_has_the_logs_and_attachments(machines):
    card = machines.run("one", scratch(machines), "echo said")
    kept, target = attach(machines, card, "a.txt", b"attached"), machines.shop.root / "export.zip"
    write_export(target, Report(), written_by="test")
    with zipfile.ZipFile(target) as archive:
        assert archive.read(f"runs/{card.runs.get().id}/agent/stdout.log") == b"said\n"
        assert archive.read(f"attachments/{card.id}/{kept.key}") == b"attached"


def test_one_machines_files_and_branches_move_in(shop, settings):
    remote, told = shop.repo.add_remote(), []
    built = shop.run(shop.card(), "echo said; touch new")
    noted = shop.run(shop.card(workspace="scratch"), "touch notes")
    kept = attach(shop, built, "a.txt", b"attached")
    shop.repo.commit({"private": ""})
    assert not StoredFile.objects.exists()
    assert not Remote.objects.exists()
    assert noted.files_on is None

    settings.COCKPIT_CLUSTER = True
    assert [moving.move_in(told.append), moving.copy_files()] == [2, 0]
    assert (fresh(noted).files_on, fresh(built).files_on) == (shop.board.machine, None)
    assert remote.head(built.branch) == built.commit
    assert len(told) == 1
    assert "commits on main that are not pushed" in told[0]

    Machine.objects.update(last_contact=timezone.now(), engines=["command"])
    shop.do("request-changes", built, reason="More.")
    shop.run(built.follow_ups.get(), "touch more")
    assert remote.files(built.branch) == ["README.md", "more", "new", "price.txt"]
    settings.COCKPIT_HOME = shop.root / "elsewhere"
    assert download(kept).content == b"attached"
    assert read_page(logs_of(built.runs.first())[0]).items[0].text == "said"

"""A worker's dispatcher, with its steps called one at a time."""

import sys
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from kanban.errors import RefusalError
from kanban.jobs import enqueue, enqueue_on_each
from kanban.jobs.runner import run_job
from kanban.machines import fleet as workers
from kanban.machines.worker import Offer, WorkerDispatcher
from kanban.models import Card, Firing, Job, Machine, Routine
from kanban.models.job import JobTurn
from kanban.models.machine import Cluster
from kanban.transaction import TakenAwayError, write
from profiles.models import Profile
from tests.cluster.support import claimed_by, fall_silent, why, worker
from tests.organization.support import load
from tests.teams.packs import install, team_pack


def join(name="here"):
    return WorkerDispatcher("", Offer("1.0", ["command"], [], name))


@pytest.fixture
def here(fleet):
    dispatcher = join()
    Job.objects.all().delete()
    return dispatcher


def call_in(dispatcher):
    dispatcher.next_call = 0
    dispatcher._may_dispatch()


def due(dispatcher):
    return sorted(key for _, key, _ in dispatcher._next_jobs())


def take(dispatcher):
    job = Job.objects.get()
    return dispatcher._take_job(job.id, job.due_at)


def test_a_job_goes_to_the_worker_that_it_names_or_that_has_its_cards_files(fleet, here):
    other, me = worker("other"), here.worker.id
    mine, theirs, free = (fleet.card() for _ in range(3))
    Card.objects.filter(id=mine.id).update(files_on=me)
    Card.objects.filter(id=theirs.id).update(files_on=other)
    for card in (mine, theirs, free):
        enqueue("free_workspace", card)
    enqueue("wake", theirs)
    enqueue("notice_merges")
    enqueue_on_each("housekeeping")
    own, shared = [f"free_workspace:{mine.id}", f"housekeeping:@{me}"], [f"free_workspace:{free.id}", "notice_merges:"]
    assert due(here) == sorted([*own, *shared, f"wake:{theirs.id}"])
    assert other.jobs.get().kind == "housekeeping"
    fleet.do("drain", name="here")
    call_in(here)
    assert due(here) == own


def test_a_job_that_is_replaced_during_another_workers_turn_waits_for_it(here):
    enqueue("notice_merges")
    JobTurn.objects.create(key="notice_merges:", machine=worker("other"))
    enqueue("notice_merges")
    assert (due(here), take(here)) == ([], None)
    JobTurn.objects.all().delete()
    here._run_job(take(here))
    assert Job.objects.get().due_at > timezone.now()
    assert not JobTurn.objects.exists()


def test_a_job_whose_turn_was_taken_away_can_write_nothing(here, monkeypatch):
    def run(job):
        JobTurn.objects.update(machine=worker("other"))
        with write():
            Machine.objects.update(name="late")

    monkeypatch.setitem(sys.modules, "kanban.jobs.slow", SimpleNamespace(run=run))
    enqueue("slow")
    with pytest.raises(TakenAwayError):
        here._run_job(take(here))
    assert not Machine.objects.filter(name="late").exists()
    assert (Job.objects.get().failures, JobTurn.objects.get().machine_id) == (0, "other")


@pytest.mark.parametrize(("minutes", "said"), [(5, "300 s behind"), (-5, "300 s ahead of")])
def test_a_worker_whose_clock_is_off_stays_in_contact_and_takes_no_work(fleet, here, monkeypatch, minutes, said):
    card = fleet.card(assignee="builder")
    enqueue("notice_merges")
    with monkeypatch.context() as patch:
        patch.setattr(workers, "database_time", lambda: timezone.now() + timedelta(minutes=minutes))
        call_in(here)
        (listed,) = fleet.do("workers").data
        assert (listed["state"], claimed_by(here.worker), due(here)) == ("unfit", None, [])
        assert said in listed["remark"]
    call_in(here)
    assert claimed_by(here.worker) == card


def test_a_worker_stops_taking_cards_once_the_cockpit_is_upgraded(fleet, here):
    card = fleet.card(assignee="builder")
    Cluster.objects.create(version="2.0", signing_key="key")
    call_in(here)
    assert (claimed_by(here.worker), why(card)) == (None, "No worker that can run it is free: here is unfit.")
    assert "It is version 1.0, and the cockpit is 2.0" in fleet.do("workers").text


def test_a_name_in_use_and_a_copied_data_folder_are_refused(here):
    worker("other")
    with pytest.raises(RefusalError, match="Another worker is named other"):
        join("other")
    assert join("").worker.name == "here"
    Machine.objects.filter(name="here").update(host="twin")
    with pytest.raises(RefusalError, match="same machine-id"):
        join()


def test_a_routine_that_two_workers_both_take_fires_once(fleet, here):
    fleet.do("add-routine", name="digest", schedule="0 0 1 1 *", title="Write the digest", always=True)
    for rows in (Routine.objects, Job.objects):
        rows.update(due_at=timezone.now())
    job = Job.objects.get()
    turn = JobTurn.objects.create(key=job.key, machine=worker("other"))
    assert (due(here), take(here)) == ([], None)
    turn.delete()  # The other fell silent. It then wakes, and goes on with its turn.
    here._run_job(take(here))
    run_job(job)
    assert (Card.objects.count(), Firing.objects.count()) == (1, 1)
    assert Job.objects.get().due_at > timezone.now()


def test_a_worker_that_joins_later_connects_an_organizations_roles_to_its_own_hermes(fleet):
    load(fleet, engine="hermes", command="hermes")
    late = join()
    run_job(Job.objects.get(kind="housekeeping"))
    assert Job.objects.get(kind="connect_roles", machine=late.worker).payload == {"board": "main"}


def test_a_members_card_waits_by_what_the_workers_hermes_has_and_not_by_this_machines(fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    install(team_pack())
    Profile.objects.filter(name="crew-spec").update(engine="hermes")
    card = fleet.card(board="crew", assignee="crew-spec")
    call_in(WorkerDispatcher("", Offer("1.0", ["hermes"], [], "bare")))
    assert "needs set-up on the worker bare: Hermes has no profile of that name" in why(card)
    fall_silent(worker("equipped", engines=["hermes"]))
    assert why(card) == "No worker that can run it is free: equipped is silent."


def test_a_worker_whose_copy_joined_during_its_silence_takes_over_none_of_the_copys_runs(fleet, here, monkeypatch):
    Machine.objects.filter(id=here.worker.id).update(host="the-copy")
    fleet.card(assignee="builder")
    assert claimed_by(here.worker)
    supervised = []
    monkeypatch.setattr(here, "_supervise", supervised.append)
    here.look()
    here.stop()
    assert supervised == []
    assert Machine.objects.get(id=here.worker.id).seen_at

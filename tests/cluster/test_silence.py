import time

import pytest

from kanban.dispatch.claim import claim_next
from kanban.errors import ForbiddenError, RefusalError
from kanban.machines import silence
from kanban.models import Card, Machine, Wormhole
from kanban.models.job import JobTurn
from tests.cluster.support import claimed_by, fall_silent, why, worker
from tests.support.board import fresh
from tests.support.invariants import check_invariants


def look():
    lookout = silence.Lookout()
    lookout.since -= 3600
    lookout.look()


@pytest.fixture
def run(fleet):
    """On the worker `quiet`, which has just been found silent."""
    fleet.card(assignee="builder")
    run = claim_next(worker("quiet"))
    fall_silent(run.machine)
    look()
    return run


def test_a_silent_workers_card_asks_once_and_is_not_started_again(fleet, run):
    look()
    (question,) = run.card.open_wormhole.questions.all()
    assert "The worker quiet is silent" in question.text
    assert (fresh(run.card).status, claimed_by(worker("other"))) == ("running", None)
    fleet.do("collapse", run.card, note=silence.WAIT)
    look()
    assert (run.card.open_wormhole, fresh(run).ended_at) == (None, None)
    check_invariants()


def test_nobody_is_taken_for_silent_just_after_the_database_was_away(fleet):
    fleet.card(assignee="builder")
    fall_silent(claim_next(worker("quiet")).machine)
    lookout = silence.Lookout()
    lookout.since = lookout.last = time.monotonic() - 600
    lookout.look()
    lookout.look()
    assert not Wormhole.objects.exists()


@pytest.mark.parametrize("way", ["collapse", "reclaim", "reclaim-worker", "remove-worker"])
def test_a_founders_reclaim_frees_the_card_and_refuses_the_old_run(fleet, run, way):
    Card.objects.update(files_on=run.machine)
    if way.endswith("worker"):
        fleet.do(way, name="quiet")
    else:
        fleet.do(way, run.card, **{"note": silence.RECLAIM} if way == "collapse" else {})
    check_invariants()
    assert (fresh(run).outcome, fresh(run).token_digest, run.card.open_wormhole) == ("reclaimed", "", None)
    assert fresh(run.machine).reclaimed == {str(run.id): run.mark}
    assert claimed_by(run.machine) is None, "it has not ended the old run yet"
    assert claimed_by(worker("other")) == run.card
    with pytest.raises(ForbiddenError):
        fleet.do("solve", run.card, actor=run, summary="Late.")


def test_restarting_a_run_of_a_worker_in_contact_still_waits_for_its_death(fleet):
    card = fleet.card(assignee="builder")
    run = claim_next(worker("one"))
    with pytest.raises(RefusalError, match="still in contact"):
        fleet.do("reclaim-worker", name="one")
    fleet.do("wormhole", card, question="Which?", no_block=True)
    fleet.do("collapse", card, note=silence.RECLAIM)
    fleet.do("reclaim", card)
    assert (fresh(run).ended_at, claimed_by(worker("other"))) == (None, None)


def test_a_stop_alone_frees_nothing_and_the_card_names_the_way_out(fleet, run):
    fleet.do("collapse", run.card, to="writer")
    assert claimed_by(other := worker("other")) is None
    assert "`cockpit flow reclaim-worker quiet` frees the card" in why(run.card)
    fleet.do("reclaim-worker", name="quiet")
    assert claimed_by(other) == run.card


def test_a_worker_that_is_back_withdraws_its_question_and_leaves_the_others(fleet, run):
    fleet.do("wormhole", run.card, question="Which?", no_block=True)
    silence.welcome_back(run.machine)
    assert [question.text for question in run.card.open_wormhole.questions.all()] == ["Which?"]
    fleet.do("collapse", run.card)
    Machine.objects.update(last_contact=fresh(run.machine).last_contact.replace(year=2020))
    look()
    assert run.card.open_wormhole, "a new silence is asked about again"
    silence.welcome_back(run.machine)
    assert run.card.open_wormhole is None


def test_a_silent_workers_jobs_are_freed_and_no_others(fleet):
    for name in ("quiet", "busy"):
        JobTurn.objects.create(key=name, machine=worker(name))
    fall_silent(Machine.objects.get(id="quiet"))
    look()
    assert [turn.key for turn in JobTurn.objects.all()] == ["busy"]

from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.dispatch.claim import claim_next
from kanban.dispatch.planning import claim_planning
from kanban.errors import ForbiddenError, NotFoundError, RefusalError, UsageError
from kanban.models import Card, Outcome, Plan
from kanban.plans.queries import standing_of
from kanban.queries.waiting import waits
from profiles.models import Cooldown, Fallback, Profile
from tests.cluster.support import claimed_by, fall_silent, why, worker
from tests.support.board import fresh


def test_a_card_goes_only_to_a_worker_with_its_engine(fleet):
    Profile.objects.filter(name="builder").update(engine="claude")
    plain, card = worker("plain"), fleet.card(assignee="builder", priority=5)
    other = fleet.card(assignee="writer")
    assert why(card) == "No worker has the engine claude. Start one with `cockpit worker --engine claude`."
    assert waits([card])[card.id].endless
    assert [claimed_by(plain), claimed_by(plain)] == [other, None]
    able = worker("able", ["claude"])
    assert why(card) == "It is about to start."
    assert claimed_by(able) == card


def test_a_worker_needs_the_labels_of_both_the_profile_and_the_card(fleet):
    Profile.objects.filter(name="builder").update(labels=["gpu"])
    card = fleet.card(assignee="builder", labels=["Mac"])
    assert [claimed_by(worker(name, labels=[name])) for name in ("gpu", "mac")] == [None, None]
    assert "the labels gpu, mac. Start one with `cockpit worker --engine command --label gpu --label mac`" in why(card)
    assert claimed_by(worker("both", labels=["gpu", "mac", "more"])) == card


def test_place_replaces_a_cards_labels(fleet):
    card, mac = fleet.card(assignee="builder", labels=["gpu"]), worker("mac", labels=["mac"])
    with pytest.raises(UsageError, match="--anywhere"):
        fleet.do("place", card)
    assert claimed_by(mac) is None
    fleet.do("place", card, labels=["mac"])
    assert claimed_by(worker("plain")) is None
    fleet.do("place", card, anywhere=True)
    assert claimed_by(worker("other")) == card


def test_a_follow_up_needs_its_originals_labels(fleet):
    original, follow_up = fleet.card(labels=["gpu"]), fleet.card(assignee="builder")
    Card.objects.filter(id=follow_up.id).update(reworks=original)
    assert claimed_by(worker("plain")) is None
    assert "the label gpu" in why(follow_up)
    assert claimed_by(worker("gpu", labels=["gpu"])) == follow_up


def test_a_run_cannot_choose_a_worker(fleet):
    fleet.card(assignee="builder")
    run = claim_next(worker("one"))
    with pytest.raises(ForbiddenError):
        fleet.card(actor=run, assignee="writer", labels=["production"])


def test_one_machine_takes_no_notice_of_labels_and_has_nothing_to_drain(board):
    assert board.running(labels=["gpu"]).machine == board.machine
    assert [(each["name"], len(each["runs"])) for each in board.do("workers").data] == [("test", 1)]
    with pytest.raises(RefusalError, match="one machine"):
        board.do("drain", name="test")


def test_a_fallback_runs_where_its_engine_is_and_only_in_its_turn(fleet):
    Profile.objects.filter(name="builder").update(engine="claude")
    Fallback.objects.create(profile_id="builder", lender_id="writer")
    first, spare, card = worker("first", ["claude"]), worker("spare"), fleet.card(assignee="builder")
    assert claimed_by(spare) is None
    fleet.settle(claim_next(first), failure=Outcome.CRASHED)
    assert claimed_by(first) is None
    run = claim_next(spare)
    assert (run.card, run.lender, run.engine) == (card, "writer", "command")


def test_an_engine_that_no_worker_has_is_passed_for_its_fallback(fleet):
    Profile.objects.filter(name="builder").update(engine="claude")
    Fallback.objects.create(profile_id="builder", lender_id="writer")
    fleet.card(assignee="builder")
    assert claim_next(worker("spare")).lender == "writer"


def test_a_planning_run_is_placed_by_its_planner(fleet):
    Profile.objects.filter(name="writer").update(labels=["gpu"])
    fleet.do("decompose", fleet.card(), planner="writer")
    assert claim_planning(worker("plain")) is None
    assert "No worker has the engine command and the label gpu" in standing_of(Plan.objects.get())
    assert claim_planning(worker("gpu", labels=["gpu"])).profile == "writer"


def test_a_card_waits_for_the_worker_that_has_its_files_until_that_is_removed(fleet):
    home, other = worker("home", max_runs=1), worker("other")
    fleet.card(assignee="builder")
    busy, card = claim_next(home), fleet.card(assignee="builder")
    Card.objects.filter(id=card.id).update(files_on=home)
    assert (claimed_by(other), why(card)) == (None, "Its files are on home, which is full.")
    with pytest.raises(RefusalError, match="still in contact"):
        fleet.do("remove-worker", name="home")
    fleet.complete(busy)
    fall_silent(home)
    assert why(card).startswith(f"Its files are on home, which is silent. `cockpit flow unpin {card.id}`")
    assert claimed_by(other) is None

    assert "without its files: 1" in fleet.do("remove-worker", name="home").text
    assert claimed_by(other) == card
    assert [each["name"] for each in fleet.do("workers").data] == ["other"]
    assert fresh(busy).machine.name == "home"


def test_a_card_with_files_goes_to_their_worker(fleet):
    home, card = worker("home"), fleet.card(assignee="builder")
    Card.objects.filter(id=card.id).update(files_on=home)
    assert claimed_by(home) == card


def test_slots_locks_cooldowns_and_budgets_count_across_workers(fleet):
    one, two = worker("one"), worker("two")
    Profile.objects.filter(name="builder").update(max_running=1)
    first, second = (fleet.card(assignee="builder", locks=["deploy"]) for _ in range(2))
    locked = fleet.card(assignee="writer", locks=["deploy"])
    run = claim_next(one)
    assert (run.card, claimed_by(two)) == (first, None)
    assert "holds the lock deploy" in why(locked)

    fleet.settle(run, failure=Outcome.QUOTA, resets_at=timezone.now() + timedelta(hours=1))
    assert "out of quota" in why(second)
    fleet.complete(claim_next(two))
    assert (fresh(locked).status, claimed_by(two)) == ("done", None)

    Cooldown.objects.all().delete()
    fleet.do("budget", measure="runs", amount=2, board="main")
    assert claimed_by(two) is None
    assert fresh(first).open_wormhole


def test_a_drained_worker_finishes_its_runs_and_takes_no_more(fleet):
    one = worker("one")
    fleet.card(assignee="builder")
    run, waiting = claim_next(one), fleet.card(assignee="builder")
    assert fleet.do("drain", name="one").text == "one takes no new runs. Live runs left: 1."
    assert claim_next(one) is None, "though its own copy of the row is stale"
    assert why(waiting) == "No worker that can run it is free: one is draining."
    assert fleet.complete(run).status == "done"
    assert "one: It is safe to stop." in fleet.do("workers").text
    fleet.do("undrain", name="one")
    assert claimed_by(one) == waiting
    with pytest.raises(NotFoundError, match="no worker two"):
        fleet.do("drain", name="two")


def test_a_cards_page_and_show_name_its_labels_and_the_worker_with_its_files(fleet, client):
    Profile.objects.filter(name="builder").update(labels=["linux"])
    card = fleet.card(assignee="builder", labels=["gpu"])
    Card.objects.filter(id=card.id).update(files_on=worker("home"))
    shown = fleet.do("show", card)
    assert (shown.data["labels"], shown.data["files_on"]) == (["gpu", "linux"], "home")
    assert "Labels     gpu, linux" in shown.text
    client.force_login(Profile.objects.exclude(user=None).first().user)
    page = client.get(f"/c/{card.id}/").text
    assert "<dd>gpu, linux</dd>" in page
    assert '<a href="/workers/">home</a>' in page

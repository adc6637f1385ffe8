"""Workers as rows, for tests that drive the command layer in process."""

from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.dispatch.claim import claim_next
from kanban.models import Machine
from kanban.queries.waiting import waits
from tests.support.board import fresh


@pytest.fixture
def fleet(board, settings):
    """The `board`, among several machines, with no worker yet."""
    settings.COCKPIT_CLUSTER = True
    return board


def worker(name, engines=("command",), labels=(), max_runs=4):
    now = timezone.now()
    offer = {"engines": list(engines), "labels": list(labels), "max_runs": max_runs}
    return Machine.objects.create(id=name, name=name, seen_at=now, last_contact=now, **offer)


def claimed_by(machine):
    run = claim_next(fresh(machine))
    return run and run.card


def fall_silent(machine):
    long_ago = timezone.now() - timedelta(minutes=10)
    Machine.objects.filter(id=machine.id).update(seen_at=long_ago, last_contact=long_ago)


def why(card):
    return waits([fresh(card)])[card.id].reason

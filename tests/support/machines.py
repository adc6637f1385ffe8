"""Several machines in the test's own process. Only the one in use has its data folder in place."""

import contextlib
import types

import pytest
from django.utils import timezone

from kanban.dispatch.claim import claim_next
from kanban.folders import machine_id
from kanban.jobs.runner import run_job
from kanban.models import Job, Machine
from kanban.storage import errands


class Machines:
    """The workers `one` and `two`, and `web`, where the test stands. `shop.repo` is on none of them."""

    def __init__(self, shop, settings):
        self.shop, self.settings, self.do, self.current = shop, settings, shop.do, None
        self.remote, self.workers, self.deaf = shop.repo.add_remote(), {}, set()
        settings.COCKPIT_CLUSTER = True
        Machine.objects.all().delete()
        for name in ("one", "two", "web"):
            self._away(name).mkdir()
            self._switch(name)
            if name != "web":
                heard = dict.fromkeys(["seen_at", "last_contact"], timezone.now())
                self.workers[name] = Machine.objects.create(
                    id=machine_id(), name=name, max_runs=4, engines=["command"], data_folder=self.home(name), **heard
                )
        settings.COCKPIT_MAX_SILENCE = 3600
        self.do("set-default-workdir", slug="main", path=str(shop.repo))
        self.path = str(shop.repo)
        shop.repo.path = shop.repo.path.rename(shop.root / "the founder's laptop")

    def home(self, name):
        return self.shop.root / name

    @contextlib.contextmanager
    def on(self, name):
        before = self.current
        self._switch(name)
        try:
            yield
        finally:
            self._switch(before)

    def run(self, name, card, script="true", during=None):
        self.shop.board.machine = self.workers[name]
        with self.on(name):
            return self.shop.run(card, script, during)

    def claim(self, name):
        with self.on(name):
            return claim_next(self.workers[name])

    def jobs(self, name, **which):
        """One turn of each job that this worker may take."""
        worker = self.workers[name]
        with self.on(name):
            for job in list(Job.objects.filter(**which).order_by("id")):
                if job.machine_id in (None, worker.id):
                    run_job(job)

    def answer(self, seconds):
        for name in self.workers.keys() - self.deaf:
            self.jobs(name, kind="errand")

    @contextlib.contextmanager
    def remote_away(self):
        away = self.remote.path.rename(self.shop.root / "unplugged")
        try:
            yield
        finally:
            if away.exists():
                away.rename(self.remote.path)

    def _away(self, name):
        return self.shop.root / f".{name}-out-of-reach"

    def _switch(self, name):
        if self.current:
            self.home(self.current).rename(self._away(self.current))
        self.settings.COCKPIT_HOME, self.current = self._away(name).rename(self.home(name)), name


@pytest.fixture
def machines(shop, settings, monkeypatch):
    machines = Machines(shop, settings)
    # While one machine waits for an answer, the others do their errands, and time passes quickly.
    clock = iter(range(0, 10**9, 5))
    monkeypatch.setattr(errands, "time", types.SimpleNamespace(sleep=machines.answer, monotonic=lambda: next(clock)))
    return machines

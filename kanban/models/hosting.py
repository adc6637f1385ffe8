from django.db import models
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card
from kanban.models.machine import Machine


class Hosting(models.Model):
    """How a board's apps are run. With no start command, the project's make targets are used."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="hosting")
    start = models.TextField(blank=True)
    ready = models.TextField(blank=True)  # The check command. Django keeps the name `check` for itself.
    open = models.TextField(blank=True)
    stop = models.TextField(blank=True)
    restart = models.TextField(blank=True)
    idle_seconds = models.PositiveIntegerField(default=1800)
    exposed = models.BooleanField(default=False)  # Its apps may listen on addresses that other machines reach.


class AppStatus(models.TextChoices):
    STOPPED = "stopped"
    STARTING = "starting"
    RUNNING = "running"
    ASLEEP = "asleep"  # Stopped with nobody's say, so any request starts it again.
    FAILED = "failed"


WANTED = (AppStatus.STARTING, AppStatus.RUNNING)


class HostedApp(models.Model):
    """A ticket's running copy. Commands write what is wanted; the job `host` makes it so, and writes what it saw."""

    card = models.OneToOneField(Card, models.CASCADE, primary_key=True, related_name="hosted_app")
    status = models.CharField(max_length=8, choices=AppStatus, default=AppStatus.STOPPED, db_index=True)
    stop_reason = models.TextField(blank=True)
    started_at = models.DateTimeField(null=True)
    active_at = models.DateTimeField(default=timezone.now)
    # Each request is counted, so that nobody is shown the app until the job has looked for a newer commit.
    asked = models.PositiveIntegerField(default=0)
    answered = models.PositiveIntegerField(default=0)
    starts = models.PositiveIntegerField(default=0)  # A change means new processes.
    restarts = models.PositiveIntegerField(default=0)

    # The one that has its files, and its processes while it has any.
    machine = models.ForeignKey(Machine, models.SET_NULL, null=True, related_name="+", db_index=False)
    address = models.CharField(max_length=255, blank=True)  # Empty until it has a slot there.
    port = models.PositiveIntegerField(default=0)
    commit = models.CharField(max_length=64, blank=True)
    first_page = models.TextField(default="/")
    log = models.TextField(blank=True)  # Its end. Kept here, as a web process may be on another machine.

    @property
    def is_wanted(self) -> bool:
        return self.status in WANTED

    @property
    def is_ready(self) -> bool:
        return self.status == AppStatus.RUNNING and self.answered >= self.asked

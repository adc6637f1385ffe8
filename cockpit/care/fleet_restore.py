"""What a restore owes to workers, whose disks and processes have gone on since the backup."""

from datetime import datetime

from django.apps.registry import Apps
from django.conf import settings
from django.utils import timezone

from cockpit.care.archive import Manifest
from kanban.folders import machine_id

# More than the write lock lets through.
_MOST_RUNS_A_SECOND = 200


def hold_back(models: Apps) -> None:
    """As it joins, a worker ends its runs that the backup does not know. Until all have, no card may start."""
    models.get_model("kanban", "JobTurn").objects.all().delete()
    installations = models.get_model("kanban", "Installation").objects
    if not installations.update(paused=True):
        installations.create(paused=True)
    if cluster := models.get_model("kanban", "Cluster").objects.first():
        settings.SECRET_KEY = cluster.signing_key


def succeed(models: Apps, lost: str) -> None:
    """This data folder has been given the files of that machine."""
    for model, field in (("Card", "files_on"), ("HostedApp", "machine")):
        models.get_model("kanban", model).objects.filter(**{field: lost}).update(**{field: machine_id()})


def most_runs_since(manifest: Manifest) -> int:
    """Workers keep folders of later runs, and the database that knew of them may be gone."""
    age = abs(timezone.now() - datetime.fromisoformat(manifest.made_at)).total_seconds()
    return int(age + 1) * _MOST_RUNS_A_SECOND

"""Indexes a large import for search."""

from django.db import connection

from kanban.importers.indexing import catch_up
from kanban.models import Job


def run(job: Job) -> None:
    if connection.vendor == "sqlite":
        catch_up()

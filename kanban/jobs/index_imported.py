"""Finishes indexing an import that was stopped after its commit."""

from django.db import connection

from kanban.importers.indexing import catch_up
from kanban.importers.report import Report
from kanban.models import Job


def run(job: Job) -> None:
    if connection.vendor == "sqlite":
        catch_up(Report())

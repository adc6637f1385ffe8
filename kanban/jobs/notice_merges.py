"""Notices what founders merged or pushed by hand."""

from datetime import timedelta

from django.db.models import F

from kanban.models import Card, Job, Landing, Status
from kanban.workspaces import merged


def run(job: Job) -> timedelta:
    done = Card.objects.filter(status=Status.DONE, has_changes=True).exclude(merged_commit=F("commit"))
    unmerged = list(done.exclude(branch="").select_related("board"))
    unpushed = list(Landing.objects.filter(pushed=False).prefetch_related("card__board"))
    if unmerged or unpushed:
        merged.notice_by_hand(unmerged)
        merged.notice_pushed(unpushed)
    return timedelta(seconds=30)

"""Lets go of what is only kept for a while."""

from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from kanban import attachments
from kanban.folders import machine_id
from kanban.jobs import enqueue
from kanban.models import Invite, Job, Organization, Receipt, Role, ShareLink
from kanban.transaction import write
from kanban.workspaces.collecting import expire_run_folders
from kanban.workspaces.removal import empty_trash
from profiles.models import Cooldown, EngineName, SignInLink


def run(job: Job) -> timedelta:
    now = timezone.now()
    with write(quietly=True):
        Receipt.objects.filter(created_at__lt=now - timedelta(days=1)).delete()
        Cooldown.objects.filter(until__lt=now).delete()
        for links in (SignInLink, Invite, ShareLink):
            links.objects.filter(expires_at__lt=now).delete()
        Session.objects.filter(expire_date__lt=now).delete()
        enqueue("notice_merges")
        if settings.COCKPIT_CLUSTER:
            enqueue("tidy_files", on=machine_id())
            # A worker that joined after an organization was loaded has a Hermes that knows none of its roles.
            roles = Role.objects.filter(profile__engine=EngineName.HERMES).order_by()
            for slug in roles.values_list("organization", flat=True).distinct():
                enqueue("connect_roles", key=slug, on=machine_id(), board=slug)
        if Organization.objects.exists():
            enqueue("follow_organizations")
    expire_run_folders()
    attachments.sweep()
    attachments.sweep_stored()
    empty_trash()
    return timedelta(hours=6)

"""Tells one destination of what has begun to need its founder. The job lasts as long as the destination does."""

from datetime import timedelta

from django.utils import timezone

from kanban.models import Destination, Job
from kanban.notifications import messages, needs, sending
from kanban.transaction import write
from kanban.visits import newest_event

LOOK_EVERY = timedelta(seconds=5)
# A burst is waited out, but not for ever; and one message is not followed at once by the next.
QUIET = timedelta(seconds=2)
LONGEST_WAIT = timedelta(seconds=30)
REST = timedelta(seconds=30)


class DeliveryError(Exception):
    pass


def run(job: Job) -> timedelta | None:
    row = Destination.objects.filter(id=job.payload["destination"])
    destination = row.select_related("profile__user").first()
    if destination is None:
        return None
    newest, now = newest_event(), timezone.now()
    if newest == destination.cursor:
        return LOOK_EVERY
    user = destination.profile.user
    found = needs.begun_between(destination.profile_id, destination.cursor, newest) if user and user.is_active else []
    ages = [abs(now - need.since) for need in found]
    if found and min(ages) < QUIET and max(ages) < LONGEST_WAIT:
        return QUIET
    with write(quietly=True):
        ours = row.filter(cursor=destination.cursor).exclude(sending_until__gt=now)
        if not found:
            ours.update(cursor=newest)
        if not found or not ours.update(sending_until=now + timedelta(seconds=2 * sending.TIMEOUT_SECONDS)):
            return LOOK_EVERY
    try:
        if error := sending.deliver(destination, messages.for_a_service(found), cursor=newest):
            raise DeliveryError(error)
    finally:
        with write(quietly=True):
            row.update(sending_until=None)
    return REST

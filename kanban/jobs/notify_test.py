"""Sends a test to one destination, once."""

from kanban.actor import DISPATCHER
from kanban.folders import public_url
from kanban.jobs import enqueue
from kanban.lifecycle.events import record_general
from kanban.models import Destination, Job
from kanban.notifications import sending
from kanban.notifications.messages import Message
from kanban.transaction import write


def run(job: Job) -> None:
    destination = Destination.objects.filter(id=job.payload["destination"]).first()
    if destination is None:
        return
    body = f"What needs {destination.profile_id} will arrive here.\n\n{public_url()}/notifications/"
    error = sending.deliver(destination, Message("A test from Hermes Cockpit", body))
    with write():
        # Here, so that a page which the event refreshes no longer says that the test is on its way.
        Job.objects.filter(id=job.id).delete()
        told = {"founder": destination.profile_id, "name": destination.name, "passed": not error}
        record_general(None, DISPATCHER, "notifications_tested", **told)
        if destination.error and not error:
            # What was held up need not wait out its back-off.
            enqueue("notify", key=str(destination.id), destination=destination.id)

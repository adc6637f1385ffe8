"""Has the profiles of roles that were just loaded connected to Hermes."""

from kanban.models import Job
from kanban.organization.roles import reloaded


def run(job: Job) -> None:
    reloaded.send(sender=None, board=job.payload["board"])

"""When a budget's day or month ends, the work that it held goes on."""

from kanban.actor import DISPATCHER
from kanban.lifecycle import wormholes
from kanban.models import Job, Question
from kanban.transaction import write


def run(job: Job) -> None:
    with write():
        asked = Question.objects.filter(allowance=job.payload["allowance"])
        wormholes.withdraw(asked, DISPATCHER, "The budget has begun again.")

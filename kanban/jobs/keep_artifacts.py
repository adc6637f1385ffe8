"""Copies the artifacts that were declared while their worker did not answer."""

from kanban.actor import agent_of, founder
from kanban.artifacts import Artifacts
from kanban.models import Card, Job, Run
from kanban.transaction import write


def run(job: Job) -> None:
    card, declared_in = Card.objects.get(id=job.card_id), Run.objects.filter(id=job.payload["run"]).first()
    actor = agent_of(declared_in) if declared_in else founder(job.payload["by"])
    copied = Artifacts()
    copied.add(None, card, job.payload["paths"], confined=job.payload["run"] is not None)
    with write():
        # With the copies, so that a crash cannot keep them twice.
        if Job.objects.filter(id=job.id).delete()[0]:
            copied.keep(card, actor)

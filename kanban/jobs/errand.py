"""Answers another machine's question about this worker's disk."""

from kanban.models import Job
from kanban.storage import errands


def run(job: Job) -> None:
    errands.answer(job.payload["answer"], job.payload["errand"], job.payload["arguments"])

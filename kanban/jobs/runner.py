import logging
from datetime import timedelta
from importlib import import_module

from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.dispatch import health
from kanban.lifecycle.events import record
from kanban.models import Job
from kanban.transaction import TakenAwayError, write

logger = logging.getLogger(__name__)

MAX_RETRY_SECONDS = 3600


def run_job(job: Job) -> None:
    """One turn. A job that raises is put off for longer each time, and never dropped."""
    row = Job.objects.filter(id=job.id)
    if not row.exists():
        return
    try:
        again_in: timedelta | None = import_module(f"kanban.jobs.{job.kind}").run(job)
    except Exception as error:
        if isinstance(error, TakenAwayError) or health.note_storage_fault(error):
            raise
        logger.warning("Job %s failed: %s", job.key, error, exc_info=job.failures == 0)
        delay = timedelta(seconds=min(2 ** min(job.failures + 1, 20), MAX_RETRY_SECONDS))
        with write():
            row.update(failures=job.failures + 1, error=str(error)[:2000], due_at=timezone.now() + delay)
            if job.card and job.failures == 0:
                record(job.card, DISPATCHER, "job_failed", job=job.kind, error=str(error)[:2000])
        return
    with write(quietly=True):
        if again_in is None:
            row.delete()
        else:
            row.update(failures=0, error="", due_at=timezone.now() + again_in)

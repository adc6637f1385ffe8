from django.conf import settings

from kanban.dispatch.processes import marks_above
from kanban.errors import ForbiddenError
from kanban.models import Run


def refuse_runs_of_any_worker(pid: int) -> None:
    """A web process and a worker may share a machine, and the worker's runs can then read both data folders."""
    marks = marks_above(pid) if settings.COCKPIT_CLUSTER else set()
    if marks and Run.objects.filter(ended_at=None, mark__in=marks).exists():
        raise ForbiddenError(
            "This process belongs to an agent's run, which never has a founder's authority. Use the run's own token."
        )

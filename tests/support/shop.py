"""A board on a real repository, in the test's own process."""

import os
import shlex

import pytest
from django.utils import timezone

from kanban.dispatch.supervisor import Supervisor
from kanban.jobs.runner import run_job
from kanban.models import Job, Landing
from kanban.workspaces.location import location
from profiles.models import Profile
from tests.support.board import fresh
from tests.support.git import Repo, make_repository


class Shop:
    """Runs and jobs are the dispatcher's own, one at a time in the test's thread."""

    def __init__(self, board, root):
        self.board, self.do, self.root = board, board.do, root
        self.repo = make_repository(root / "the shop", {"README.md": "# Shop\n", "price.txt": "10\n"})
        self.script = root / "agent.sh"
        Profile.objects.exclude(engine="").update(command=shlex.join(["bash", "-e", str(self.script)]))
        self.set(repository=str(self.repo), default_workspace="worktree")

    def set(self, **values):
        self.do("set-board", slug="main", **values)

    def card(self, *parents, **values):
        values = {"assignee": "builder", "parents": [parent.id for parent in parents]} | values
        return self.board.card("Change the shop", **values)

    def run(self, card, script="true", during=None):
        """The card's next run, whose agent is this shell script. What it was told is then in `told`."""
        self.script.write_text(f"cat > {shlex.quote(str(self.root / 'told'))}\n{script}\n")
        type(card).objects.filter(id=card.id).update(priority=1000, not_before=None)
        run = self.board.claim()
        assert run and run.card_id == card.id, f"{card.id} is in {fresh(card).status}: {fresh(card).reason}"
        type(card).objects.filter(id=card.id).update(priority=0)
        if during:
            during(run)
        Supervisor(run, "").supervise()
        return fresh(card)

    @property
    def told(self):
        return (self.root / "told").read_text()

    def approved(self, script, *parents):
        card = self.run(self.card(*parents), script)
        self.do("approve", card)
        return fresh(card)

    def merge(self, card):
        self.do("merge", card)
        self.jobs()
        return Landing.objects.get(card=card)

    def jobs(self, *, everything=False):
        """Runs the jobs that are due, until none is. With `everything`, the later ones get one turn too."""
        if everything:
            Job.objects.update(due_at=timezone.now())
        while job := Job.objects.filter(due_at__lte=timezone.now()).order_by("due_at").first():
            run_job(job)
            assert not Job.objects.exclude(error="").values_list("error").first()

    def worktree(self, card):
        return Repo(location(fresh(card)))


@pytest.fixture
def shop(board, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "GH_", "GITHUB_", "XDG_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Shop(board, tmp_path)

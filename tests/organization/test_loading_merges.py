"""Changes to an organization's files take effect when they are merged, and not before."""

import shlex

import pytest

from kanban.errors import RefusalError
from kanban.folders import workspaces_root
from kanban.jobs.runner import run_job
from kanban.models import Event, Job, Organization
from kanban.organization.roles import role_of
from kanban.queries.waiting import waits
from tests.organization.support import EXAMPLE, load, role_file, write_organization
from tests.support.cockpit import eventually
from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call, make_hermes_profile
from tests.support.programs import program

DEVELOPER = f"org/{role_file('engineering-developer')}"


@pytest.fixture
def repo(tmp_path):
    repo = make_repository(tmp_path / "shop")
    write_organization(repo.path / "org")
    repo.commit({})
    return repo


@pytest.fixture
def followed(board, repo):
    board.do("set-board", slug="main", repository=str(repo))
    load(board, repo.path / "org")


def required_after_a_look():
    run_job(Job.objects.get(kind="follow_organizations"))
    assert not Job.objects.get(kind="follow_organizations").error
    return role_of("main", "engineering-developer").outputs["required"]


def test_only_a_commit_on_the_base_branch_takes_effect(followed, repo):
    repo.git("switch", "--create", "proposal")
    repo.commit({DEVELOPER: "outputs: [proposed]"})
    repo.write({DEVELOPER: "outputs: [unsaved]"})
    assert required_after_a_look() == ["changed_files", "verification"]
    repo.git("branch", "--force", "main", "proposal")
    assert required_after_a_look() == required_after_a_look() == ["proposed"]
    assert Organization.objects.get().commit == repo.head("main")
    assert role_of("main", "engineering-developer").profile.command == "agent"
    assert role_of("main", "marketing-copywriter").profile.written_skills.count() == 1
    assert Event.objects.filter(kind="organization_loaded").count() == 2


def test_merged_files_with_a_fault_leave_the_last_organization_in_force(followed, board, repo):
    repo.commit({DEVELOPER: "outputs: [new]\ncardinality: many"})
    assert required_after_a_look() == required_after_a_look() == ["changed_files", "verification"]
    assert "developer/role.yaml, line 2, cardinality" in board.do("show-organization").text
    assert Event.objects.filter(kind="organization_refused").count() == 1
    repo.git("mv", "org", "elsewhere")
    repo.commit({})
    assert required_after_a_look() and "org has gone" in Organization.objects.get().fault
    repo.git("mv", "elsewhere", "org")
    repo.commit({DEVELOPER: "outputs: [new]"})
    assert (required_after_a_look(), Organization.objects.get().fault) == (["new"], "")


def test_no_agent_runs_in_the_folder_that_holds_the_files(followed, board, repo):
    held = [board.card(assignee="builder", workspace=f"dir:{repo}{path}") for path in ("", "/org", "/org/domains/a")]
    beside = board.card(assignee="builder", workspace=f"dir:{repo}/organic")
    assert all("only in a worktree" in wait.reason and wait.endless for wait in waits(held).values())
    assert (board.claim().card, board.claim()) == (beside, None)


def test_files_in_a_cards_workspace_are_not_loaded(board):
    with pytest.raises(RefusalError, match="Merge that work"):
        load(board, write_organization(workspaces_root() / "t_1" / "org"))


def test_an_agents_change_takes_effect_by_itself_once_it_is_merged(cockpit, repo):
    cockpit.flow("set-board", "main", "--repository", repo)
    cockpit.run("org", "load", "org", "--board", "main", cwd=repo.path)
    script = f"""
        echo 'outputs: {{requird: [proposed]}}' > {DEVELOPER}
        cockpit flow check-organization 2>&1 | grep -q 'line 1, outputs.requird' || exit 1
        echo 'outputs: [proposed]' > {DEVELOPER}
        cockpit flow check-organization
    """
    cockpit.agent("editor", script)
    card = cockpit.card("Change a contract", "--assignee", "editor", "--workspace", "worktree")

    def required():
        roles = cockpit.flow("show-organization")["roles"]
        return next(role["outputs"]["required"] for role in roles if role["name"] == "engineering-developer")

    cockpit.wait_for(card, "review")
    cockpit.flow("approve", card)
    assert required() == ["changed_files", "verification"]
    cockpit.flow("merge", card)
    eventually(lambda: required() == ["proposed"])


def test_loading_says_what_is_missing(installation):
    installation.run("flow", "create-board", "main")
    done = installation.run("org", "load", EXAMPLE, "--board", "main", "--engine", "command", "--command", "no-such")
    assert "Loaded studio onto board main: 2 domains, 6 roles" in done.stdout and "ready" not in done.stdout
    assert "studio-orchestrator: the program no-such was not found" in done.stderr
    assert "The board has no repository" in done.stderr


@pytest.mark.long
@pytest.mark.timeout(600)
def test_roles_on_hermes_run_at_once_and_so_does_one_that_a_merge_adds(cockpit, repo):
    repo.git("rm", "-r", "org/domains/engineering")
    repo.commit({})
    cockpit.flow("set-board", "main", "--repository", repo)
    words = ("org", "load", repo.path / "org", "--engine", "hermes", "--command", shlex.quote(program("hermes")))
    assert "Run `hermes setup`" in cockpit.run(*words).stderr

    def mend(request):
        return call("kanban_complete", summary=request.result(0)["error"], metadata={"changed_files": []})

    with ChatModel([call("kanban_complete", summary="Done."), mend]) as model:
        make_hermes_profile(cockpit, model, "default")
        assert "It is ready" in cockpit.run(*words).stdout
        shown = cockpit.wait_for(cockpit.card("Write", "--assignee", "marketing-copywriter"), "done", 120)
    assert ["changed_files is missing" in run["summary"] for run in shown["runs"]] == [True]

    repo.commit({f"org/{role_file('marketing-editor')}": "title: Editor"})
    eventually(
        lambda: any((cockpit.user_home / ".hermes/profiles/marketing-editor").glob("plugins/*/plugin.yaml")), 240
    )

"""Changes to an organization's files take effect when they are merged, and not before."""

import shlex

import pytest

from kanban.actor import agent_of
from kanban.errors import RefusalError
from kanban.flow.tools import offered_to
from kanban.folders import workspaces_root
from kanban.jobs.runner import run_job
from kanban.models import Card, Event, Job, Organization
from kanban.organization.roles import role_of
from kanban.queries.waiting import waits
from profiles.models import Profile
from tests.organization.support import EXAMPLE, load, role_file, write_organization
from tests.support.board import fresh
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


def test_nor_does_an_agent_of_another_board(followed, board, repo):
    board.do("create-board", slug="other")
    card = board.card(board="other", assignee="builder", workspace=f"dir:{repo}")
    assert "organization of board main" in waits([card])[card.id].reason
    assert board.claim() is None


def test_a_restored_board_follows_its_files_again(followed, board, repo):
    board.do("archive-board", slug="main")
    repo.commit({DEVELOPER: "outputs: [new]"})
    assert required_after_a_look() == ["changed_files", "verification"]
    board.do("restore-board", slug="main")
    assert required_after_a_look() == ["new"]


def approved_by_an_agent(board, repo, changes, slug="main", reviewer="reviewer"):
    """A card with these changes, after auto-merge has had its turn."""
    board.do("set-board", slug=slug, repository=str(repo), reviewer=reviewer, auto_merge="on")
    run = board.running(board=slug, workspace="worktree")
    base = repo.head("main")
    repo.git("switch", "--create", "work")
    repo.commit(changes)
    repo.git("switch", "main")
    facts = {"branch": "work", "base_branch": "main", "base_commit": base}
    Card.objects.filter(id=run.card_id).update(commit=repo.head("work"), has_changes=True, **facts)
    assert board.complete(run).status == "review"
    board.complete(board.claim())
    run_job(Job.objects.get(kind="land"))
    return fresh(run.card)


@pytest.mark.parametrize(("slug", "reviewer"), [("main", "reviewer"), ("other", "reviewer"), ("main", "cofounder")])
def test_only_a_founder_merges_a_change_to_the_files(followed, board, repo, slug, reviewer):
    board.do("create-board", slug="other")
    Profile.objects.filter(name="cofounder").update(engine="command", command="own-agent", is_reviewer=True)
    before = repo.head("main")
    card = approved_by_an_agent(board, repo, {DEVELOPER: "outputs: [proposed]"}, slug, reviewer)
    assert (card.status, repo.head("main")) == ("done", before)
    assert f"only a founder may merge. Read the changes to {DEVELOPER}" in card.landing.detail
    board.do("merge", card)
    run_job(Job.objects.get(kind="land"))
    assert required_after_a_look() == ["proposed"]


def test_an_agents_approval_still_merges_other_files(followed, board, repo):
    card = approved_by_an_agent(board, repo, {"org/README.md": "Notes", "organic/a.yaml": "a: b"})
    assert card.landing.state == "merged"


def test_a_run_is_offered_the_check_only_on_a_board_with_an_organization(followed, board):
    board.do("create-board", slug="other")
    offers = (offered_to(agent_of(board.running(board=slug))) for slug in ("main", "other"))
    assert ["kanban_check_organization" in [tool.name for tool in tools] for tools in offers] == [True, False]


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
def test_roles_are_connected_to_hermes_however_they_are_loaded(cockpit, repo):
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

    profiles = cockpit.user_home / ".hermes/profiles"
    repo.commit({f"org/{role_file('marketing-editor')}": "title: Editor"})
    eventually(lambda: any(profiles.glob("marketing-editor/plugins/*/plugin.yaml")), 240)
    repo.write({f"org/{role_file('marketing-artist')}": "title: Artist"})
    cockpit.flow("load-organization", *words[2:])
    eventually(lambda: any(profiles.glob("marketing-artist/plugins/*/plugin.yaml")), 240)

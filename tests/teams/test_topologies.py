import pytest

from kanban.errors import RefusalError
from kanban.models import Board, Team
from kanban.teams import topologies
from kanban.teams.folder import team_folder
from profiles.models import Profile
from tests.plans.support import parents_of
from tests.support.cockpit import Cockpit
from tests.support.git import make_repository
from tests.teams.crews import PlayedCrew
from tests.teams.packs import save, team_pack


@pytest.mark.parametrize(
    ("kind", "roles", "expected"),
    [
        ("pipeline", ("scout", "researcher", "booker"), [("scout", []), ("researcher", [0]), ("booker", [1])]),
        ("pipeline", ("spec", "scaffold", "qa"), [("spec", []), ("scaffold", [0])]),
        ("pair", ("programmer", "debugger"), [("programmer", []), ("debugger", [0])]),
        ("pair", ("qa", "programmer"), [("programmer", [])]),
        ("hub-and-spoke", ("lead", "east", "west"), [("lead", []), ("east", [0]), ("west", [0]), ("lead", [1, 2])]),
        ("Hub_and_Spoke", ("east", "hub", "qa"), [("hub", []), ("east", [0]), ("hub", [1])]),
    ],
)
def test_an_idea_starts_the_first_member_and_the_rest_wait_in_the_teams_shape(board, kind, roles, expected):
    cards = PlayedCrew(board, kind=kind, roles=roles).idea("Book {a} tour\nIn May.")
    ids = [card.id for card in cards]
    shape = [(card.assignee_id.removeprefix("crew-"), sorted(map(ids.index, parents_of(card)))) for card in cards]
    assert shape == expected
    assert [card.status for card in cards] == ["ready", *["todo"] * (len(cards) - 1)]
    assert cards[0].title == "Book {a} tour"
    assert all("In May." in card.body for card in cards)


def test_a_team_with_no_qa_role_has_no_loop_and_its_members_cards_are_not_doubled(board):
    crew = PlayedCrew(board, roles=("scout", "booker"))
    _, second = crew.idea()
    run = crew.next_run("crew-scout")
    assert crew.tool(run, "create", title="Write to two venues", assignee="crew-booker")["task_id"] == second.id
    board.complete(run)
    assert crew.finish("crew-booker").title == "Write to two venues"
    assert crew.steps() == [(None, "done"), (None, "done")]


def test_an_unknown_kind_has_no_automation_and_says_so(board):
    crew = PlayedCrew(board, kind="swarm")
    assert "'swarm' is unknown, so the team has no automation" in topologies.describe(crew.team)
    with pytest.raises(RefusalError, match="no automation"):
        crew.idea()
    crew.built()
    assert crew.steps() == [(None, "done")]


def test_the_loop_is_described_before_a_team_with_a_qa_role_is_installed():
    assert "gets QA" in topologies.describe(Team(topology="pair"), ["programmer", "qa"])
    assert "gets QA" not in topologies.describe(Team(topology="pair"), ["programmer", "debugger"])


def test_an_idea_needs_a_team(board):
    with pytest.raises(RefusalError, match="Board main has no team"):
        board.do("idea", idea="A page", board="main")


def test_only_spec_and_qa_members_may_not_change_code(board):
    PlayedCrew(board)
    assert {profile.name for profile in Profile.objects.filter(changes_code=False)} == {"crew-spec", "crew-qa"}


def test_members_share_the_teams_folder_until_the_board_has_a_repository(board, tmp_path):
    crew = PlayedCrew(board)
    assert {card.workspace_path for card in crew.idea()} == {str(team_folder("crew") / "repos")}
    board.do("set-board", slug="crew", repository=str(make_repository(tmp_path / "shop")))
    assert {card.workspace_kind for card in crew.idea()} == {"worktree"}
    board.do("set-board", slug="crew", default_workspace="scratch")
    topologies.set_up(Board.objects.get(slug="crew").team)
    assert Board.objects.get(slug="crew").default_workspace == "scratch"


@pytest.mark.long
def test_after_a_restore_to_another_place_the_team_works_in_the_restored_folder(installation, migrated_folder):
    pack = save(installation.root / "pack.json", team_pack())
    installation.run("team", "install", pack, "--engine", "command", "--command", "true")
    installation.flow("idea", "A page", "--board", "crew")
    installation.run("backup", installation.root / "backup.tar.gz")
    other = Cockpit(installation.root / "elsewhere", migrated_folder)
    other.run("restore", installation.root / "backup.tar.gz")
    other.flow("idea", "A feed", "--board", "crew")
    paths = other.query("SELECT workspace_path FROM kanban_card")
    assert paths == [(str(other.home / "teams/crew/repos"),)] * 4

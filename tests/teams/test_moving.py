"""A team in another data folder never works in the one that it came from."""

import pytest
from django.core.management import call_command

from kanban.importers.export.reading import import_export
from kanban.importers.export.writing import write_export
from kanban.importers.report import Report
from kanban.models import Board, Card
from kanban.teams.folder import team_folder
from tests.care.conftest import elsewhere
from tests.teams.crews import PlayedCrew
from tests.teams.packs import save, team_pack

__all__ = ["elsewhere"]


@pytest.mark.django_db(transaction=True)
def test_an_import_points_the_team_at_its_folder_here_and_says_to_bring_that(board, settings, tmp_path):
    PlayedCrew(board).idea()
    write_export(tmp_path / "export.zip", Report(), written_by="a test")
    call_command("flush", interactive=False)
    settings.COCKPIT_HOME = tmp_path / "elsewhere"
    settings.COCKPIT_HOME.mkdir()
    import_export(tmp_path / "export.zip", report := Report())

    here = str(team_folder("crew").resolve() / "repos")
    assert Board.objects.get(slug="crew").default_workspace == f"dir:{here}"
    assert {card.workspace_path for card in Card.objects.all()} == {here}
    assert [subjects for note, subjects in report.notes.items() if "team's folder" in note] == [["teams/crew"]]


@pytest.mark.long
def test_a_restore_elsewhere_points_the_team_at_its_folder_there(installation, elsewhere):
    pack = save(installation.root / "pack.json", team_pack())
    installation.run("team", "install", pack, "--engine", "command", "--command", "true")
    installation.run("flow", "idea", "A page", "--board", "crew")
    installation.run("backup", archive := installation.root / "backup.tar.gz")
    elsewhere.run("restore", archive)
    paths = elsewhere.query("SELECT DISTINCT workspace_path FROM kanban_card")
    assert paths == [(str(elsewhere.home.resolve() / "teams/crew/repos"),)]

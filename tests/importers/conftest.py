import pytest

from kanban.importers.hermes import find_home, import_home
from kanban.importers.report import Report
from tests.importers.homes import HermesBoard
from tests.support.board import TestBoard


@pytest.fixture
def board(transactional_db, data_folder):
    """An import makes its own transaction, so these tests are not run inside one."""
    return TestBoard()


@pytest.fixture
def make_board(tmp_path):
    """Its database stays open, as under a live Hermes."""
    made = []

    def make(*words, **settings):
        made.append(HermesBoard(tmp_path / "hermes", *words, **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def hermes(make_board):
    return make_board()


class Listed(Report):
    def about(self, words):
        """What is listed under the one heading that has these words."""
        (subjects,) = [subjects for what, subjects in self.notes.items() if words in what]
        return subjects


@pytest.fixture
def move_in(board, tmp_path):
    def run(root=tmp_path / "hermes", profiles=None, **options):
        report = Listed()
        import_home(find_home(root), profiles or {}, report, **options)
        return report

    return run

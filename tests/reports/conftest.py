import pytest
from django.shortcuts import render

from kanban.workspaces.location import location
from tests.support.markup import read


@pytest.fixture
def run(board):
    return board.running("Fix the login loop")


@pytest.fixture
def workspace(run):
    folder = location(run.card)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def partial(name, card):
    return read(render(None, f"reports/{name}.html", {"card": card}))

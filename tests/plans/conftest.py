import pytest

from tests.support.invariants import check_invariants


@pytest.fixture
def board(board):
    yield board
    check_invariants()

import pytest

from tests.support.cockpit import Cockpit


@pytest.fixture
def elsewhere(tmp_path):
    """A second installation, whose data folder and database are empty."""
    other = Cockpit(tmp_path / "elsewhere")
    yield other
    other.close()

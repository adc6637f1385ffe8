import gc
import signal
import sys

import pytest
from hypothesis import settings as hypothesis_settings

from cockpit.care.schema import ensure_current
from tests.support import postgres
from tests.support.board import TestBoard
from tests.support.cockpit import Cockpit
from tests.support.programs import SHARED, missing

pytest_plugins = [f"tests.support.{name}" for name in ("browser", "cluster", "machines", "shop", "signed_in")]

# Where the environment turns the cache off, every worker would compile every test again, in every run.
sys.dont_write_bytecode = False
# As in the server.
gc.set_threshold(20_000)

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run on a PostgreSQL server that the tests start.")


def pytest_configure(config):
    # A shell starts a background job with SIGINT ignored, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "sqlite_only: is about SQLite's file, and is left out by --postgres")
    only_hands_out_tests = config.getoption("numprocesses", None) and not hasattr(config, "workerinput")
    if config.getoption("--postgres") and not only_hands_out_tests:
        postgres.server = postgres.Postgres()
        config.add_cleanup(postgres.server.stop)
        postgres.server.start()
        postgres.server.take_over_django()


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait, and the extra workers use the processors meanwhile."""
    return (yield) + 2


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_repeated_on_postgres(item)])
        items[:] = filter(_is_repeated_on_postgres, items)
    if hasattr(config, "workerinput"):
        items.sort(key=_slowest_first)


def _is_repeated_on_postgres(item):
    """Whether the option can change anything for it. A cluster brings its own PostgreSQL in any case."""
    fixtures = set(item.fixturenames)
    has_a_database = fixtures & {"db", "transactional_db", "migrated_folder"} or item.get_closest_marker("django_db")
    may_make_an_installation = "tmp_path" in fixtures and "cluster" not in fixtures
    return (has_a_database or may_make_an_installation) and not item.get_closest_marker("sqlite_only")


def _slowest_first(item):
    """So that the workers end together, on tests that take a moment. A test that needs more time is a slow one."""
    has_more_time = item.get_closest_marker("timeout") is not None
    has_processes = bool({"migrated_folder", "cluster_postgres"} & set(item.fixturenames))
    return not item.get_closest_marker("long"), not has_more_time, not has_processes


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and workers that collect a second apart must agree on each test's name."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("outside_files") and not SHARED.is_dir():
        missing("../shared is not beside this checkout")


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    """As a first start makes it. The database is this process's own, and goes with it."""
    with django_db_blocker.unblock():
        ensure_current(print)


@pytest.fixture
def data_folder(settings, tmp_path):
    """Gives code in the test's own process an empty data folder."""
    settings.COCKPIT_HOME = tmp_path / "own-data"
    settings.COCKPIT_HOME.mkdir()
    return settings.COCKPIT_HOME


@pytest.fixture
def board(db, data_folder):
    return TestBoard()


@pytest.fixture(scope="session")
def migrated_folder(tmp_path_factory):
    template = Cockpit(tmp_path_factory.mktemp("template"))
    template.run("profile", "list")
    return template.home


@pytest.fixture
def installation(tmp_path, migrated_folder):
    """An empty installation, with no server yet."""
    installation = Cockpit(tmp_path, migrated_folder)
    yield installation
    installation.close()
    if postgres.server:
        postgres.server.drop(installation.database)


@pytest.fixture
def cockpit(installation):
    """A running server with the board `main`, whose owner is `founder`. The test fails if it logs a traceback."""
    installation.serve().run("flow", "create-board", "main")
    yield installation
    assert "Traceback" not in installation.log, installation.log

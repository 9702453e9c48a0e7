import pytest

from propensa_store.database import open_database
from propensa_store.migrate import migrate
from propensa_store.settings import Settings
from tests.support.cluster import NotInstalled, Postgres, Redis


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail the run if any test is skipped.")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def started(kind):
    try:
        return kind()
    except NotInstalled as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def postgres():
    with started(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def broker():
    with started(Redis) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def empty_settings(request, tmp_path):
    """Those of a database with no tables yet."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    return Settings(database_url=url, broker_url=None, data_dir=tmp_path / "propensa-data")


@pytest.fixture
def database(empty_settings):
    database = open_database(empty_settings)
    migrate(database)
    yield database
    database.engine.dispose()

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail the run if any test is skipped.")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

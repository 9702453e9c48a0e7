"""What the log learns of a failure in a child process."""

import signal

import pytest

from propensa_store.settings import Settings
from propensa_worker.child import Child, Died, Unavailable
from propensa_worker.logs import JsonFormatter
from tests.worker import faults


@pytest.fixture(scope="module")
def child(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
        child = Child()
    yield child
    child.kill()


def logged(caplog):
    text = "\n".join(map(JsonFormatter().format, caplog.records))
    assert faults.CELL not in text
    return text


def test_a_numerical_failure_is_logged_by_type_and_frames(child, caplog):
    assert child.call(faults.break_down, seconds=60, memory=2**32) == "the rest"
    assert '"FloatingPointError"' in logged(caplog) and " break_down" in logged(caplog)


def test_any_fault_of_the_database_is_told_from_a_crash(child, postgres, caplog):
    with pytest.raises(Unavailable, match="42P01"):
        child.call(faults.query_no_table, Settings(database_url=postgres.new_database()), seconds=60, memory=2**32)
    assert " query_no_table" in logged(caplog)


def test_a_fatal_signal_leaves_its_stack(child, caplog):
    with pytest.raises(Died) as death:
        child.call(faults.read_nowhere, seconds=60, memory=2**32)
    assert death.value.args == (-signal.SIGSEGV,) and "in read_nowhere" in logged(caplog)

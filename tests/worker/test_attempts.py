"""Attempts and their leases when the database fails."""

import threading
from types import SimpleNamespace

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from propensa_store import jobs
from propensa_store.settings import Settings
from propensa_worker.attempt import Attempt
from propensa_worker.child import Unavailable
from propensa_worker.slots import Slots
from propensa_worker.upkeep import Upkeep
from tests.support.store import EXPIRED, claim, state, submit

pytestmark = pytest.mark.parametrize("empty_settings", ["sqlite"], indirect=True)


def attempt_until_it_ends(database, call):
    id = submit(database)
    while lease := claim(database):
        Attempt(Settings(), database, lease, SimpleNamespace(call=call), threading.Event()).run()
    return state(database, id).error["code"], state(database, id).attempt


def test_a_result_that_finds_no_room_fails_the_job_once(database):
    event.listen(database.engine, "checkout", lambda connection, *_: connection.execute("PRAGMA max_page_count = 100"))
    rows = [jobs.RowChunk(0, 1, bytes(10**7))]
    assert attempt_until_it_ends(database, lambda *_, **__: ("{}", rows)) == ("disk_full", 1)


@pytest.mark.parametrize(
    ("cause", "ending"), [({"errno": "ENOSPC"}, ("disk_full", 1)), ({"sqlstate": "57P03"}, ("database_unavailable", 3))]
)
def test_an_outage_under_the_child_is_not_blamed_on_memory(database, cause, ending):
    def fail(*_, **__):
        raise Unavailable(cause)

    assert attempt_until_it_ends(database, fail) == ending


def test_after_an_outage_other_workers_get_a_whole_lease_to_renew(database, monkeypatch):
    def unreachable():
        raise OperationalError("BEGIN", None, Exception())

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("propensa_worker.upkeep.time", clock)
    upkeep = Upkeep(Slots(Settings(lease_seconds=20), database))
    id = submit(database)
    claim(database, EXPIRED)
    with monkeypatch.context() as outage:
        outage.setattr(database, "write", unreachable)
        for clock.now in (0, 15, 30):
            with pytest.raises(OperationalError):
                upkeep.beat()
    for clock.now, status in [(31, "running"), (49, "running"), (51, "queued")]:
        upkeep.beat()
        assert state(database, id).status == status

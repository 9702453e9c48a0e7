"""The job state machine by itself, on both databases."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from propensa.errors import Notice
from propensa.spec import Spec
from propensa.table.profile import TableProfile
from propensa_store import analyses, datasets, jobs, tables
from propensa_store.database import open_database
from propensa_store.errors import NotFound
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from propensa_store.migrate import migrate
from propensa_store.settings import Settings
from propensa_worker.runner import Runner
from tests.service.servers import CHEAP
from tests.support.server import until

ONCE = Idempotency(None, "")
ROWS = [jobs.RowChunk(0, 1, b"rows")]
EXPIRED = -1


@pytest.fixture
def database(empty_settings):
    database = open_database(empty_settings)
    migrate(database)
    yield database
    database.engine.dispose()


def analyst(project="north"):
    return Actor(project, "analyst", "tester")


def new_dataset(database, project="north"):
    new = datasets.NewDataset("a", {}, "", 1, ONCE)
    return datasets.create(database, analyst(project), new, TableProfile(rows=1, columns=[]), [memoryview(b"cells")])


def submit(database, project="north", dataset=None):
    new = analyses.NewAnalysis(dataset or new_dataset(database, project), None, {}, Spec(**CHEAP), ONCE)
    return analyses.create(database, analyst(project), new, max_queued=100).id


def state(database, id):
    return analyses.get(database, "north", id)


def stored(database, table, id):
    return len(database.all(select(table).filter_by(analysis_id=id)))


def at_once(*deeds):
    with ThreadPoolExecutor(len(deeds)) as pool:
        return list(pool.map(lambda deed: deed(), deeds))


def test_workers_that_claim_at_once_each_get_other_jobs(database):
    ids = [submit(database) for _ in range(30)]
    claims = at_once(*[lambda: list(iter(lambda: jobs.claim(database, 60), None))] * 4)
    assert sorted(lease.id for leases in claims for lease in leases) == ids


def test_the_project_with_the_fewest_running_goes_first(database):
    north = [submit(database, "north") for _ in range(4)]
    assert jobs.claim(database, 60).id == north[0]
    south = [submit(database, "south") for _ in range(2)]
    assert [jobs.claim(database, 60).id for _ in range(5)] == [south[0], north[1], south[1], north[2], north[3]]


def test_projects_take_turns_on_a_single_slot(database):
    for project in ["north"] * 3 + ["south"] * 3:
        submit(database, project)
    turns = []
    while lease := jobs.claim(database, 60):
        turns.append(lease.project)
        jobs.succeed(database, lease, "{}", ROWS)
    assert turns in (["north", "south"] * 3, ["south", "north"] * 3)


def test_a_worker_that_lost_its_lease_can_write_nothing(database):
    id = submit(database)
    old = jobs.claim(database, EXPIRED)
    assert jobs.sweep(database, 3) == [id]
    new = jobs.claim(database, 60)
    assert not jobs.renew(database, old, 60, "scoring", 0.5)
    assert not jobs.succeed(database, old, "old", ROWS)
    assert not jobs.fail(database, old, Notice(code="old", message=""))
    assert not jobs.release(database, old) and not jobs.lose(database, old, 1)
    assert jobs.sweep(database, 3) == []
    assert jobs.succeed(database, new, "new", ROWS) and not jobs.succeed(database, new, "again", ROWS)
    assert analyses.result_document(database, id) == "new"


def test_only_lost_attempts_count_towards_the_bound(database):
    id = submit(database)
    for _ in range(5):
        jobs.release(database, jobs.claim(database, 60))
    for expected in ("queued", "queued", "failed"):
        jobs.claim(database, EXPIRED)
        jobs.sweep(database, 3)
        assert state(database, id).status == expected
    assert state(database, id).error["code"] == "worker_lost"


@pytest.mark.parametrize("empty_settings", ["sqlite"], indirect=True)
def test_after_an_outage_other_workers_get_a_whole_lease_to_renew(database, monkeypatch, tmp_path):
    def unreachable():
        raise OperationalError("BEGIN", None, Exception())

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("propensa_worker.runner.time", clock)
    runner = Runner(Settings(lease_seconds=20, data_dir=tmp_path), database)
    id = submit(database)
    jobs.claim(database, EXPIRED)
    with monkeypatch.context() as outage:
        outage.setattr(database, "write", unreachable)
        for clock.now in (0, 15, 30):
            with pytest.raises(OperationalError):
                runner._beat()
    for clock.now, status in [(31, "running"), (49, "running"), (51, "queued")]:
        runner._beat()
        assert state(database, id).status == status


@pytest.mark.parametrize("empty_settings", ["sqlite"], indirect=True)
def test_a_deletion_that_waits_for_a_long_reader_holds_up_no_write(database):
    dataset, file = new_dataset(database), database.engine.url.database
    with ThreadPoolExecutor(2) as pool:
        with closing(sqlite3.connect(file)) as reader:
            reader.executescript("BEGIN; SELECT * FROM datasets;")
            deletion = pool.submit(datasets.erase, database, analyst(), dataset)
            until(lambda: not database.all(select(tables.datasets)))
            time.sleep(0.2)  # for it to begin waiting
            assert pool.submit(new_dataset, database).result(10) and not deletion.done()
        deletion.result()
    assert Path(f"{file}-wal").stat().st_size == 0


def test_a_cancel_that_races_with_completion_leaves_one_ending(database):
    def race():
        id, lease = submit(database), jobs.claim(database, 60)
        recorded, seen = at_once(
            lambda: jobs.succeed(database, lease, "{}", ROWS), lambda: analyses.cancel(database, analyst(), id)
        )
        assert seen.status == state(database, id).status == ("succeeded" if recorded else "cancelled")
        assert stored(database, tables.results, id) == stored(database, tables.row_chunks, id) == recorded

    for _ in range(30):
        race()


def test_a_deletion_that_races_with_completion_and_submission_leaves_no_rows_and_no_job(database):
    def race():
        dataset = new_dataset(database)
        id, lease = submit(database, dataset=dataset), jobs.claim(database, 60)

        def submit_late():
            with suppress(NotFound):
                submit(database, dataset=dataset)

        recorded, *_ = at_once(
            lambda: jobs.succeed(database, lease, "{}", ROWS),
            lambda: datasets.erase(database, analyst(), dataset),
            submit_late,
        )
        assert state(database, id).status == ("succeeded" if recorded else "cancelled")
        assert stored(database, tables.row_chunks, id) == 0
        assert jobs.claim(database, 60) is None

    for _ in range(30):
        race()

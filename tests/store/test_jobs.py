"""The job state machine by itself, on both databases."""

from contextlib import suppress

from propensa.errors import Notice
from propensa_store import analyses, datasets, jobs, tables
from propensa_store.errors import NotFound
from tests.support.store import EXPIRED, ROWS, analyst, at_once, claim, new_dataset, state, stored, submit


def test_workers_that_claim_at_once_each_get_other_jobs(database):
    ids = [submit(database) for _ in range(30)]
    claims = at_once(*[lambda: list(iter(lambda: claim(database), None))] * 4)
    assert sorted(lease.id for leases in claims for lease in leases) == ids


def test_the_project_with_the_fewest_running_goes_first(database):
    north = [submit(database, "north") for _ in range(4)]
    assert claim(database).id == north[0]
    south = [submit(database, "south") for _ in range(2)]
    assert [claim(database).id for _ in range(5)] == [south[0], north[1], south[1], north[2], north[3]]


def test_projects_take_turns_on_a_single_slot(database):
    for project in ["north"] * 3 + ["south"] * 3:
        submit(database, project)
    turns = []
    while lease := claim(database):
        turns.append(lease.project)
        jobs.succeed(database, lease, "{}", ROWS)
    assert turns in (["north", "south"] * 3, ["south", "north"] * 3)


def test_a_projects_quick_jobs_do_not_cost_its_long_one_its_turn(database):
    for _ in range(2):
        submit(database, "north", queue="long")
    jobs.succeed(database, claim(database, queue="long"), "{}", ROWS)
    waiting, _ = submit(database, "south", queue="long"), submit(database, "south")
    claim(database)
    assert claim(database, queue="long").id == waiting


def test_a_worker_that_lost_its_lease_can_write_nothing(database):
    id = submit(database)
    old = claim(database, EXPIRED)
    assert jobs.sweep(database, 3) == [id]
    new = claim(database)
    assert not jobs.renew(database, old, 60, "scoring", 0.5)
    assert not jobs.succeed(database, old, "old", ROWS)
    assert not jobs.fail(database, old, Notice(code="old", message=""))
    assert not jobs.release(database, old) and not jobs.lose(database, old, 1)
    assert jobs.sweep(database, 3) == []
    assert jobs.succeed(database, new, "new", ROWS) and not jobs.succeed(database, new, "again", ROWS)
    assert database.first(tables.results.select()).document == "new"


def test_only_lost_attempts_count_towards_the_bound(database):
    id = submit(database)
    for _ in range(5):
        jobs.release(database, claim(database))
    for expected in ("queued", "queued", "failed"):
        claim(database, EXPIRED)
        jobs.sweep(database, 3)
        assert state(database, id).status == expected
    assert state(database, id).error["code"] == "worker_lost"


def test_a_cancel_that_races_with_completion_leaves_one_ending(database):
    def race():
        id, lease = submit(database), claim(database)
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
        id, lease = submit(database, dataset=dataset), claim(database)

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
        assert claim(database) is None

    for _ in range(30):
        race()

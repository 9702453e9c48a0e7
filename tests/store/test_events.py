"""A reader that goes on from the last thing it saw misses nothing, however commits overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import event

from propensa_store import analyses, datasets, events, jobs, tables
from tests.support.store import ROWS, analyst, claim, new_dataset, state, submit


def changed_after(database, moment):
    return analyses.page(database, "north", analyses.Search(updated_after=moment), None, 1000)


@pytest.mark.parametrize("empty_settings", ["postgres"], indirect=True)
def test_a_slow_result_holds_up_no_other_change_and_is_stamped_after_it(database):
    slow, other = submit(database), submit(database)
    lease, writing, go_on = claim(database), threading.Event(), threading.Event()

    @event.listens_for(database.engine, "before_cursor_execute")
    def dawdle(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO results"):
            writing.set()
            assert go_on.wait(10)

    with ThreadPoolExecutor(1) as pool:
        recording = pool.submit(jobs.succeed, database, lease, "{}", ROWS)
        writing.wait()
        seen = analyses.cancel(database, analyst(), other).updated_at
        go_on.set()
        assert recording.result()
    assert [(job.id, job.status) for job in changed_after(database, seen)] == [(slow, "succeeded")]


def test_readers_miss_nothing_while_many_write(database):
    def live():
        for _ in range(5):
            dataset = new_dataset(database)
            for _ in range(3):
                submit(database, dataset=dataset)
            if lease := claim(database):
                jobs.renew(database, lease, 60, "scoring", 0.5)
                jobs.succeed(database, lease, "{}", ROWS)
            datasets.erase(database, analyst(), dataset)

    feed, statuses, latest, done = [], {}, None, False
    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(live) for _ in range(6)]
        while not done:
            done = all(writer.done() for writer in writers)
            while found := events.page(database, "north", feed[-1].id if feed else events.START, 3):
                feed += found
            if changed := changed_after(database, latest):
                statuses |= {job.id: job.status for job in changed}
                latest = max(job.updated_at for job in changed)
        for writer in writers:
            writer.result()
    assert feed == database.all(tables.events.select().order_by("id"))
    assert statuses == {job.id: job.status for job in changed_after(database, None)}
    assert {each.analysis_id: each.type.partition(".")[2] for each in feed if each.analysis_id} == statuses
    assert len(statuses) == 90


def test_a_clock_that_steps_back_hides_no_change(database, monkeypatch):
    seen = state(database, submit(database)).updated_at
    cursor = events.heads(database)["north"]
    monkeypatch.setattr(events, "now", lambda _: datetime(2001, 1, 1, tzinfo=UTC))
    id = submit(database)
    assert [job.id for job in changed_after(database, seen)] == [id]
    assert [each.type for each in events.page(database, "north", cursor, 9)] == ["dataset.uploaded", "analysis.queued"]

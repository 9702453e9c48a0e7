"""Postgres as other people set it up."""

from contextlib import ExitStack

import psycopg
import pytest

from propensa_store import events, jobs
from propensa_store.database import open_database
from propensa_store.errors import QueueFull
from propensa_store.migrate import migrate
from propensa_store.settings import Settings
from propensa_worker.startup import migrated_database
from tests.conftest import started
from tests.service.servers import CHEAP, project_of, students
from tests.support.cluster import cluster, pooled
from tests.support.store import at_once, claim, new_dataset, submit


@pytest.fixture
def unusual(postgres):
    """A database whose defaults are not those that the code needs."""
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        for setting in ("DateStyle = 'German'", "default_transaction_isolation = 'repeatable read'"):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
    return url


def test_the_databases_defaults_change_nothing(unusual):
    def accepted():
        try:
            return bool(submit(database, dataset=dataset, max_queued=5))
        except QueueFull:
            return False

    database = open_database(Settings(database_url=unusual))
    migrate(database)
    dataset = new_dataset(database)
    assert sum(at_once(*[accepted] * 12)) == 5
    database.engine.dispose()


def with_clock(url, *settings):
    """The database, and a function that sets its clock."""

    def set_clock(moment):
        with psycopg.connect(url) as connection:
            function = f"public.clock_timestamp() RETURNS timestamptz RETURN timestamptz '{moment}'"
            connection.execute(f"CREATE OR REPLACE FUNCTION {function}")

    with psycopg.connect(url) as connection:
        for setting in ("search_path = public, pg_catalog", *settings):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
    database = open_database(Settings(database_url=url))
    migrate(database)
    return database, set_clock


def test_a_lease_lasts_through_the_hour_that_summer_time_repeats(postgres):
    database, set_clock = with_clock(postgres.new_database(), "timezone = 'America/New_York'")
    set_clock("2027-11-07 01:30:00-05")
    id = submit(database)
    claim(database, seconds=60)
    assert jobs.sweep(database, 3) == []
    set_clock("2027-11-07 01:31:01-05")
    assert jobs.sweep(database, 3) == [id]
    database.engine.dispose()


def test_a_locale_that_sorts_aa_after_z_hides_no_event(postgres):
    database, set_clock = with_clock(postgres.new_database("LOCALE_PROVIDER icu ICU_LOCALE 'da' TEMPLATE template0"))
    cursor = events.START
    for ticks in (0xAA, 0xAB):
        set_clock(events.EPOCH + ticks * events.TICK)
        id = new_dataset(database)
        found = events.page(database, "north", cursor, 9)
        assert [event.dataset_id for event in found] == [id]
        cursor = found[0].id
    database.engine.dispose()


def test_the_service_works_through_pgbouncer_and_leaves_nothing_in_its_sessions(unusual, postgres, broker, tmp_path):
    with ExitStack() as running:
        url = started(lambda: running.enter_context(pooled(unusual)))
        site = running.enter_context(cluster(tmp_path, postgres, broker, 1, database_url=url, warm_up=False, slots=1))
        client = project_of(site.api)
        dataset = client.upload(students())
        results = at_once(*[lambda: client.analyze(dataset, CHEAP)["outcomes"]] * 6)
        assert results == results[:1] * 6 and len(client.fetch("/v1/events")["items"]) == 1 + 3 * 6
        assert not any(each.events("database unavailable") for each in (site.api, *site.workers))
        left = (
            "SELECT count(*), current_setting('idle_in_transaction_session_timeout') "
            "FROM (SELECT name FROM pg_prepared_statements UNION ALL SELECT pg_listening_channels()) AS kept"
        )
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as stranger:
            assert {stranger.execute(left).fetchone() for _ in range(8)} == {(0, "0")}


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf_8_is_refused_at_start(postgres, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(SystemExit, match=f"{encoding}. Create it with ENCODING 'UTF8'"):
        migrated_database(Settings(database_url=url))


@pytest.mark.parametrize(("query", "seconds"), [("", "3"), ("?connect_timeout=30", "30")])
def test_the_urls_connect_timeout_is_respected(postgres, query, seconds):
    engine = open_database(Settings(database_url=postgres.new_database() + query)).engine
    with engine.connect() as connection:
        assert connection.connection.driver_connection.info.get_parameters()["connect_timeout"] == seconds
    engine.dispose()

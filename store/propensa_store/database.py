"""Connections and transactions. Whatever differs between SQLite and Postgres is here."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy import URL, Connection, Row, Select, event, func, select

from propensa_store.outages import cause_of, is_disk_full
from propensa_store.scrubber import PAGE_BYTES, Scrubber
from propensa_store.settings import Settings

T = TypeVar("T")
Record = Row[*tuple[Any, ...]]
Query = Select[*tuple[Any, ...]]


# The database is down, restarting or overloaded: the same statement may work later.
UNAVAILABLE = (
    sqlalchemy.exc.OperationalError,
    sqlalchemy.exc.InterfaceError,
    sqlalchemy.exc.InternalError,
    sqlalchemy.exc.TimeoutError,
)
_BUSY_SECONDS = 120
_PRAGMAS = (
    f"page_size = {PAGE_BYTES}",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
)


class Database:
    def __init__(self, url: URL, lease_seconds: float) -> None:
        self.sqlite = url.get_backend_name() == "sqlite"
        self.committed = threading.Event()  # set by each write of this process
        arguments: dict[str, Any]
        if self.sqlite:
            file = Path(url.database or "")
            private_folder(file.parent)
            if not file.exists():  # closing a file would drop the locks that this process holds on it
                file.touch(0o600)
            file.chmod(0o600)  # SQLite gives its journal the same mode
            arguments = {"timeout": _BUSY_SECONDS}
            setup = [f"PRAGMA {pragma}" for pragma in _PRAGMAS]
            self._begin, self._scrubber = "BEGIN IMMEDIATE", Scrubber(file)
        else:
            # Behind PgBouncer each transaction may get another session, so nothing is prepared in one or left in it
            # but the encoding and DateStyle, which PgBouncer carries over.
            timeouts = {"connect_timeout": 3, "tcp_user_timeout": 15_000}
            arguments = {name: value for name, value in timeouts.items() if name not in url.query}
            arguments |= {"prepare_threshold": None, "client_encoding": "utf8"}
            setup = ["SET DateStyle = ISO"]
            # After waiting for a lock, a statement must see what its holder wrote. And a frozen process must not
            # keep its locks for longer than its lease.
            self._begin = (
                "BEGIN ISOLATION LEVEL READ COMMITTED; "
                f"SET LOCAL idle_in_transaction_session_timeout = {int(lease_seconds * 1000)}"
            )
        self.engine = sqlalchemy.create_engine(
            url,
            connect_args=arguments,
            isolation_level="AUTOCOMMIT",  # a read is then one round trip; `write` opens its own transaction
            skip_autocommit_rollback=True,
            pool_size=10,
            max_overflow=40 if self.sqlite else 5,
            pool_pre_ping=not self.sqlite,
            hide_parameters=True,
        )

        @event.listens_for(self.engine, "connect")
        def prepare(connection: Any, _: Any) -> None:
            for statement in setup:
                connection.execute(statement)

    def all(self, query: Query, **parameters: Any) -> Sequence[Record]:
        with self.engine.connect() as connection:
            return connection.execute(query, parameters).all()

    def first(self, query: Query, **parameters: Any) -> Record | None:
        with self.engine.connect() as connection:
            return connection.execute(query, parameters).first()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction. On SQLite it is the only one that writes, which stands in for row locks."""
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            connection.exec_driver_sql(self._begin)
            try:
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                if not connection.invalidated:
                    driver.rollback()
                raise
        self.committed.set()

    def write_with_reserve(self, work: Callable[[Connection], T]) -> T:
        """A transaction that must work on a full disk too, for which SQLite has room in reserve."""
        try:
            with self.write() as connection:
                return work(connection)
        except UNAVAILABLE as error:
            if not (self.sqlite and is_disk_full(cause_of(error))):
                raise
        self._scrubber.free_reserve()
        try:
            with self.write() as connection:
                # Overwriting takes as much room in the journal as is deleted, so it is left to the scrubber.
                connection.exec_driver_sql("PRAGMA secure_delete = FAST")
                try:
                    return work(connection)
                finally:
                    connection.exec_driver_sql("PRAGMA secure_delete = ON")
        finally:
            self.scrub()  # which also fills the reserve again

    def scrub(self) -> None:
        """Take deleted rows out of SQLite's files."""
        if self.sqlite:
            self._scrubber.scrub()


def open_database(settings: Settings) -> Database:
    """This process's connection pool."""
    return _open(settings.url, settings.lease_seconds)


_open = cache(Database)


def private_folder(path: Path) -> Path:
    """A folder that already holds something may be shared, so it keeps its mode; our files in it are private."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    if not any(path.iterdir()):
        path.chmod(0o700)
    return path


def now(connection: Connection) -> datetime:
    """The database's clock: the one that all machines agree on."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    # In the session's time zone, adding to it would go wrong in the hour that summer time repeats.
    return connection.execute(select(func.clock_timestamp())).scalar_one().astimezone(UTC)


def lock(connection: Connection, name: str) -> None:
    """Keep other transactions that ask for `name` waiting until this one ends."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def newest_first(query: Query, cursor: str | None, limit: int) -> Query:
    """A page of a list, and one row more to show whether another follows."""
    id = query.selected_columns.id
    return (query.where(id < cursor) if cursor else query).order_by(id.desc()).limit(limit + 1)


def patiently(work: Callable[[], T], seconds: float = 60) -> T:
    """Ride out a database restart. The work must be safe to repeat. A full disk does not pass by itself."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except UNAVAILABLE as error:
            if time.monotonic() > deadline or is_disk_full(cause_of(error)):
                raise
            time.sleep(0.5)

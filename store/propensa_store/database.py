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
_ENDINGS = "propensa_endings"
_BUSY_SECONDS = 120
_PRAGMAS = (
    "page_size = 16384",  # stores a large upload twice as fast as the usual 4096
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
)


class Database:
    def __init__(self, url: URL, lease_seconds: float) -> None:
        self.sqlite = url.get_backend_name() == "sqlite"
        self._listeners: list[Callable[[str], None]] = []
        if self.sqlite:
            file = Path(url.database or "")
            private_folder(file.parent)
            if not file.exists():  # closing a file would drop the locks that this process holds on it
                file.touch(0o600)
            file.chmod(0o600)  # SQLite gives its journal the same mode
            arguments = {"timeout": _BUSY_SECONDS}
            setup = [f"PRAGMA {pragma}" for pragma in _PRAGMAS]
        else:
            arguments = {"connect_timeout": 3, "tcp_user_timeout": 15_000}
            # A frozen process must not keep its row locks for longer than its lease.
            setup = [f"SET idle_in_transaction_session_timeout = {int(lease_seconds * 1000)}"]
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
            ended = connection.info[_ENDINGS] = []
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.sqlite else "BEGIN")
            try:
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                if not connection.invalidated:
                    driver.rollback()
                raise
        for analysis_id in ended:
            for listener in self._listeners:
                listener(analysis_id)

    def scrub(self) -> None:
        """Overwrite what SQLite's journal still holds of deleted rows."""
        if not self.sqlite:
            return
        with self.engine.connect() as connection:
            # TRUNCATE holds the write lock while it waits for readers, so the long waits happen out here.
            connection.exec_driver_sql("PRAGMA busy_timeout = 20")
            try:
                while not _empty_journal(connection):
                    time.sleep(0.05)
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def listen(self, listener: Callable[[str], None]) -> None:
        """Call `listener`, from another thread, with the id of each analysis that ends."""
        if self.sqlite:
            self._listeners.append(listener)
        else:
            threading.Thread(target=self._relay, args=[listener], name="endings", daemon=True).start()

    def _relay(self, listener: Callable[[str], None]) -> None:
        import psycopg

        while True:
            try:
                with self.engine.connect() as connection:
                    driver: Any = connection.connection.driver_connection
                    connection.detach()
                    driver.execute(f"LISTEN {_ENDINGS}")
                    for notice in driver.notifies():
                        listener(notice.payload)
            except (*UNAVAILABLE, psycopg.Error):
                time.sleep(1)


def _empty_journal(connection: Connection) -> bool:
    """False if a reader, a writer or another checkpoint is in the way."""
    _, pages, copied = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
    return copied == pages and not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]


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
    return connection.execute(select(func.clock_timestamp())).scalar_one()


def lock(connection: Connection, name: str) -> None:
    """Keep other transactions that ask for `name` waiting until this one ends."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def announce_ending(connection: Connection, analysis_id: str) -> None:
    """Tell the listeners, if and when the transaction commits."""
    if connection.dialect.name == "sqlite":
        connection.info[_ENDINGS].append(analysis_id)
    else:
        connection.execute(select(func.pg_notify(_ENDINGS, analysis_id)))


def newest_first(query: Query, cursor: str | None, limit: int) -> Query:
    """A page of a list, and one row more to show whether another follows."""
    id = query.selected_columns.id
    return (query.where(id < cursor) if cursor else query).order_by(id.desc()).limit(limit + 1)


def patiently(work: Callable[[], T], seconds: float = 60) -> T:
    """Ride out a database restart. The work must be safe to repeat."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except UNAVAILABLE:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)

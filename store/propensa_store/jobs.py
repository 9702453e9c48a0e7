"""The job state machine: queued -> running -> succeeded, failed or cancelled; running -> queued.

A job may run more than once but is recorded once, because every write by a worker
holds only while the row is still `running` under that worker's attempt number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from propensa.errors import Notice
from propensa_store import events
from propensa_store.database import Database, Record, now
from propensa_store.tables import analyses, results, row_chunks

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
Queue = Literal["quick", "long"]
QUEUES: tuple[Queue, ...] = get_args(Queue)
QUICK_SECONDS = 30  # about the longest that somebody waits at the screen; the default job on 100,000 rows is within it
WAITING = {"status": "queued", "stage": "queued", "fraction": 0.0, "lease_expires_at": None}


@dataclass(frozen=True)
class Lease:
    """One attempt at one job."""

    id: str
    attempt: int
    project: str
    dataset_id: str
    queue: Queue
    spec: str
    format_version: int

    @property
    def held(self) -> ColumnElement[bool]:
        return (analyses.c.id == self.id) & (analyses.c.attempt == self.attempt) & _RUNNING


@dataclass(frozen=True)
class RowChunk:
    start: int
    stop: int
    data: bytes


_RUNNING = analyses.c.status == "running"


def queue_for(estimated_seconds: float) -> Queue:
    return "quick" if estimated_seconds <= QUICK_SECONDS else "long"


def _next_in_turn() -> Any:
    in_queue = analyses.c.queue == bindparam("queue")
    oldest = select(analyses.c.project, func.min(analyses.c.id).label("id")).filter_by(status="queued")
    waiting = oldest.where(in_queue).group_by(analyses.c.project).subquery()
    own = (analyses.c.project == waiting.c.project) & in_queue
    running = select(func.count()).where(own, _RUNNING).scalar_subquery()
    last_turn = select(func.max(analyses.c.started_at)).where(own).scalar_subquery()
    return select(waiting.c.id).order_by(running, last_turn.nulls_first(), waiting.c.id).limit(1)


_NEXT_IN_TURN = _next_in_turn()


def next_in_turn(database: Database, queue: Queue) -> str | None:
    """The oldest job of the project that has the fewest running, and then has waited longest for a turn."""
    job = database.first(_NEXT_IN_TURN, queue=queue)
    return job.id if job else None


def _change(connection: Connection, which: ColumnElement[bool], **values: Any) -> Sequence[Record]:
    changing = update(analyses).where(which).values(values)
    return connection.execute(changing.returning(*analyses.c["id", "project", "dataset_id", "status"])).all()


def announce(connection: Connection, changed: Sequence[Record]) -> bool:
    """Stamp one project's analyses that changed status, and record their events. It comes last in a transaction."""
    if changed:
        changes = (events.Change(f"analysis.{job.status}", job.dataset_id, job.id) for job in changed)
        moment = events.record(connection, changed[0].project, *changes)
        times = {"queued": [], "running": ["started_at"]}.get(changed[0].status, ["finished_at"])
        stamp = update(analyses).where(analyses.c.id == bindparam("job"))
        connection.execute(
            stamp.values(dict.fromkeys(["updated_at", *times], moment)), [{"job": job.id} for job in changed]
        )
    return bool(changed)


def claim(database: Database, id: str, lease_seconds: float) -> Lease | None:
    """Start an attempt. None if the job is not waiting, as when another has just taken it."""
    with database.write() as connection:
        claimed = _change(
            connection,
            (analyses.c.id == id) & (analyses.c.status == "queued"),
            status="running",
            stage="starting",
            attempt=analyses.c.attempt + 1,
            lease_expires_at=now(connection) + timedelta(seconds=lease_seconds),
        )
        if not announce(connection, claimed):
            return None
        lease = select(*analyses.c[*Lease.__dataclass_fields__]).filter_by(id=id)
        return Lease(*connection.execute(lease).one())


def renew(database: Database, lease: Lease, lease_seconds: float, stage: str, fraction: float) -> bool:
    """Extend the lease and record progress. False if the job was cancelled, deleted or given to another."""
    with database.write() as connection:
        renewal = update(analyses).where(lease.held)
        extension = renewal.values(lease_expires_at=now(connection) + timedelta(seconds=lease_seconds))
        before = connection.execute(extension.returning(*analyses.c["stage", "fraction"])).first()
        if before and tuple(before) != (stage, fraction):
            moment = events.record(connection, lease.project)
            connection.execute(renewal.values(stage=stage, fraction=fraction, updated_at=moment))
        return before is not None


def _end(connection: Connection, which: ColumnElement[bool], status: Status, **values: Any) -> Sequence[Record]:
    return _change(connection, which, status=status, stage=status, lease_expires_at=None, **values)


def succeed(database: Database, lease: Lease, document: str, rows: Sequence[RowChunk]) -> bool:
    with database.write() as connection:
        if ended := _end(connection, lease.held, "succeeded", fraction=1.0):
            connection.execute(insert(results), {"analysis_id": lease.id, "document": document})
            connection.execute(insert(row_chunks), [{"analysis_id": lease.id, **vars(chunk)} for chunk in rows])
        return announce(connection, ended)


def fail(database: Database, lease: Lease, error: Notice) -> bool:
    return database.write_with_reserve(
        lambda connection: announce(connection, _end(connection, lease.held, "failed", error=error.model_dump()))
    )


def cancel_where(connection: Connection, which: ColumnElement[bool]) -> Sequence[Record]:
    """Final at once; the worker learns of it when it next renews. The caller announces those that it gives."""
    return _end(connection, which & analyses.c.status.in_(ACTIVE), "cancelled")


def release(database: Database, lease: Lease) -> bool:
    """Give the job back through no fault of its own."""
    with database.write() as connection:
        return announce(connection, _change(connection, lease.held, **WAITING))


def _lose(connection: Connection, which: ColumnElement[bool], max_attempts: int, error: Notice | None = None) -> bool:
    lost = analyses.c.lost_attempts + 1
    error = error or Notice(
        code="worker_lost",
        message=f"The process that ran this analysis died or stopped answering on each of {max_attempts} "
        "attempts. The usual cause is a machine with too little memory: analyse fewer rows or covariates, "
        "or ask the operator to look at the worker's log.",
    )
    failed = _end(connection, which & (lost >= max_attempts), "failed", error=error.model_dump(), lost_attempts=lost)
    return announce(connection, failed or _change(connection, which, **WAITING, lost_attempts=lost))


def lose(database: Database, lease: Lease, max_attempts: int, error: Notice | None = None) -> bool:
    """The attempt broke off: queue the job again or, if that was the last, fail it, by default as `worker_lost`."""
    with database.write() as connection:
        return _lose(connection, lease.held, max_attempts, error)


def sweep(database: Database, max_attempts: int, spared: Sequence[str] = ()) -> Sequence[str]:
    """Treat each expired lease as a lost attempt, but for jobs that the caller knows to be alive."""
    swept: list[str] = []
    while True:
        with database.write() as connection:  # one job each, so that it takes one project's lock
            expired = select(analyses.c.id).where(
                _RUNNING, analyses.c.lease_expires_at < now(connection), analyses.c.id.not_in(spared)
            )
            id = connection.scalar(expired.limit(1).with_for_update(skip_locked=True))
            if id is None:
                return swept
            _lose(connection, analyses.c.id == id, max_attempts)
        swept.append(id)


@dataclass(frozen=True)
class Census:
    at: datetime
    counts: dict[str, int]
    oldest_queued: datetime | None
    recent: Sequence[Record]


def census(database: Database, recent: timedelta, project: str | None) -> Census:
    """Jobs by status, and those that ended recently, in one project or in all."""

    def of(*columns: Any) -> Any:
        return select(*columns) if project is None else select(*columns).where(analyses.c.project == project)

    with database.engine.connect() as connection:
        moment = now(connection)
        counts = connection.execute(of(analyses.c.status, func.count()).group_by(analyses.c.status))
        ended = of(*analyses.c["status", "error", "started_at", "finished_at"])
        return Census(
            at=moment,
            counts=dict.fromkeys(get_args(Status), 0) | dict(counts.tuples().all()),
            oldest_queued=connection.scalar(of(func.min(analyses.c.created_at)).filter_by(status="queued")),
            recent=connection.execute(ended.where(analyses.c.finished_at > moment - recent)).all(),
        )

"""The job state machine: queued -> running -> succeeded, failed or cancelled; running -> queued.

A job may run more than once but is recorded once, because every write by a worker
holds only while the row is still `running` under that worker's attempt number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, case, func, insert, select, update

from propensa.errors import Notice
from propensa_store.database import Database, Record, announce_ending, now
from propensa_store.tables import analyses, results, row_chunks

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
WAITING = {"status": "queued", "stage": "queued", "fraction": 0.0, "lease_expires_at": None}


@dataclass(frozen=True)
class Lease:
    """One attempt at one job."""

    id: str
    attempt: int
    project: str
    dataset_id: str
    spec: str

    @property
    def held(self) -> ColumnElement[bool]:
        return (analyses.c.id == self.id) & (analyses.c.attempt == self.attempt) & _RUNNING


@dataclass(frozen=True)
class RowChunk:
    start: int
    stop: int
    data: bytes


_RUNNING = analyses.c.status == "running"


def _projects_in_turn() -> Any:
    """Projects with waiting jobs: fewest running first, then the one that has waited longest for a turn."""
    waiting = select(analyses.c.project).filter_by(status="queued").distinct().subquery()
    own = analyses.c.project == waiting.c.project
    running = select(func.count()).where(own, _RUNNING).scalar_subquery()
    last_turn = select(func.max(analyses.c.started_at)).where(own).scalar_subquery()
    return select(waiting.c.project).order_by(running, last_turn.nulls_first())


_IN_TURN = _projects_in_turn()


def claim(database: Database, lease_seconds: float) -> Lease | None:
    """Take the oldest job of the project whose turn it is."""
    for (project,) in database.all(_IN_TURN):
        oldest = select(analyses.c.id).filter_by(status="queued", project=project).order_by("id").limit(1)
        with database.write() as connection:
            moment = now(connection)
            claimed = connection.execute(
                update(analyses)
                .where(analyses.c.id == oldest.with_for_update(skip_locked=True).scalar_subquery())
                .values(
                    status="running",
                    stage="starting",
                    attempt=analyses.c.attempt + 1,
                    lease_expires_at=moment + timedelta(seconds=lease_seconds),
                    started_at=moment,
                    updated_at=moment,
                )
                .returning(*analyses.c["id", "attempt", "project", "dataset_id", "spec"])
            ).first()
        if claimed:
            return Lease(*claimed)
    return None


def renew(database: Database, lease: Lease, lease_seconds: float, stage: str, fraction: float) -> bool:
    """Extend the lease and record progress. False if the job was cancelled, deleted or given to another."""
    with database.write() as connection:
        moment = now(connection)
        unchanged = (analyses.c.stage == stage) & (analyses.c.fraction == fraction)
        renewal = update(analyses).values(
            lease_expires_at=moment + timedelta(seconds=lease_seconds),
            stage=stage,
            fraction=fraction,
            updated_at=case((unchanged, analyses.c.updated_at), else_=moment),
        )
        return bool(connection.execute(renewal.where(lease.held)).rowcount)


def _end(connection: Connection, which: ColumnElement[bool], status: str, **values: Any) -> Sequence[str]:
    moment = now(connection)
    ending = update(analyses).values(
        status=status, stage=status, lease_expires_at=None, finished_at=moment, updated_at=moment, **values
    )
    ended = connection.scalars(ending.where(which).returning(analyses.c.id)).all()
    for id in ended:
        announce_ending(connection, id)
    return ended


def succeed(database: Database, lease: Lease, document: str, rows: Sequence[RowChunk]) -> bool:
    with database.write() as connection:
        if not _end(connection, lease.held, "succeeded", fraction=1.0):
            return False
        connection.execute(insert(results), {"analysis_id": lease.id, "document": document})
        connection.execute(insert(row_chunks), [{"analysis_id": lease.id, **vars(chunk)} for chunk in rows])
    return True


def fail(database: Database, lease: Lease, error: Notice) -> bool:
    with database.write() as connection:
        return bool(_end(connection, lease.held, "failed", error=error.model_dump()))


def cancel_where(connection: Connection, which: ColumnElement[bool]) -> bool:
    """Final at once; the worker learns of it when it next renews."""
    return bool(_end(connection, which & analyses.c.status.in_(ACTIVE), "cancelled"))


def release(database: Database, lease: Lease) -> bool:
    """Give the job back through no fault of its own."""
    with database.write() as connection:
        giving_back = update(analyses).where(lease.held).values(**WAITING, updated_at=now(connection))
        return bool(connection.execute(giving_back).rowcount)


def _lose(connection: Connection, which: ColumnElement[bool], max_attempts: int) -> bool:
    lost = analyses.c.lost_attempts + 1
    error = Notice(
        code="worker_lost",
        message=f"The process that ran this analysis died or stopped answering on each of {max_attempts} "
        "attempts. The usual cause is a machine with too little memory: analyse fewer rows or covariates, "
        "or ask the operator to look at the worker's log.",
    )
    if _end(connection, which & (lost >= max_attempts), "failed", error=error.model_dump(), lost_attempts=lost):
        return True
    again = update(analyses).where(which).values(**WAITING, lost_attempts=lost, updated_at=now(connection))
    return bool(connection.execute(again).rowcount)


def lose(database: Database, lease: Lease, max_attempts: int) -> bool:
    """The attempt died: queue the job again, or fail it if that was the last."""
    with database.write() as connection:
        return _lose(connection, lease.held, max_attempts)


def sweep(database: Database, max_attempts: int, spared: Sequence[str] = ()) -> Sequence[str]:
    """Treat each expired lease as a lost attempt, but for jobs that the caller knows to be alive."""
    with database.write() as connection:
        query = select(analyses.c.id).where(
            _RUNNING, analyses.c.lease_expires_at < now(connection), analyses.c.id.not_in(spared)
        )
        expired = connection.scalars(query.with_for_update(skip_locked=True)).all()
        for id in expired:
            _lose(connection, analyses.c.id == id, max_attempts)
    return expired


@dataclass(frozen=True)
class Census:
    at: datetime
    counts: dict[str, int]
    oldest_queued: datetime | None
    recent: Sequence[Record]


def census(database: Database, recent: timedelta) -> Census:
    """Jobs by status over all projects, and those that ended recently."""
    with database.engine.connect() as connection:
        moment = now(connection)
        counts = connection.execute(select(analyses.c.status, func.count()).group_by(analyses.c.status))
        ended = select(*analyses.c["status", "error", "started_at", "finished_at"])
        return Census(
            at=moment,
            counts=dict.fromkeys(get_args(Status), 0) | dict(counts.tuples().all()),
            oldest_queued=connection.scalar(select(func.min(analyses.c.created_at)).filter_by(status="queued")),
            recent=connection.execute(ended.where(analyses.c.finished_at > moment - recent)).all(),
        )

"""Each project's changes, in the order of their commits.

A transaction stamps its changes under the project's lock, and holds that until it commits. So whoever sees a stamp
sees all earlier ones, and can go on from it without a gap. That lock is the last that a transaction may wait for,
which rules out a deadlock: lock rows and do slow writes first.
"""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, insert, select, update

from propensa.errors import InputError
from propensa_store.database import Database, Record, lock, now
from propensa_store.tables import events, feeds

START = "0" * 32  # the cursor before the first event
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Change:
    type: str
    dataset_id: str | None = None
    analysis_id: str | None = None


def record(connection: Connection, project: str, *changes: Change) -> datetime:
    """Append to the feed, and give a time later than any that the project has had, even if the clock steps back."""
    lock(connection, f"feed {project}")
    last = connection.scalar(select(feeds.c.stamped_at).filter_by(project=project))
    moment = max(now(connection), (last or EPOCH) + TICK)
    head: dict[str, object] = {"stamped_at": moment}
    if changes:
        prefix = f"{(moment - EPOCH) // TICK:014x}"
        ids = [f"{prefix}{number:06x}{secrets.token_hex(6)}" for number in range(len(changes))]
        rows = [{"id": id, **asdict(change)} for id, change in zip(ids, changes, strict=True)]
        connection.execute(insert(events).values(project=project, created_at=moment), rows)
        head["last_event_id"] = ids[-1]
    feed = update(feeds).filter_by(project=project) if last else insert(feeds).values(project=project)
    connection.execute(feed.values(head))
    return moment


def page(database: Database, project: str, cursor: str, limit: int) -> Sequence[Record]:
    """The events after the cursor, oldest first."""
    query = select(events).filter_by(project=project).where(events.c.id >= cursor).order_by(events.c.id)
    if cursor == START:
        return database.all(query.limit(limit))
    found = database.all(query.limit(limit + 1))
    if not found or found[0].id != cursor:
        message = "The cursor is not from this project's events, or is from after a restored backup. Start without one."
        raise InputError("unknown_cursor", message, "/cursor")
    return found[1:]


def heads(database: Database) -> dict[str, str]:
    """The cursor at the end of each project's feed."""
    return {feed.project: feed.last_event_id or START for feed in database.all(select(feeds))}


def latest_stamp(database: Database, project: str) -> int:
    """In ticks since the epoch."""
    feed = database.first(select(feeds).filter_by(project=project))
    return (feed.stamped_at - EPOCH) // TICK if feed else 0

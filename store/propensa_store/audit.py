"""Who did what. An event is written in the transaction of the deed, and never changed."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert, select

from propensa_store.database import Database, Record, newest_first, now
from propensa_store.keys import Actor
from propensa_store.tables import audit_events, new_id


def record(connection: Connection, actor: Actor, action: str, target_id: str) -> None:
    connection.execute(
        insert(audit_events),
        {
            "id": new_id(),
            "project": actor.project,
            "key_id": actor.key_id,
            "key_name": actor.name,
            "action": action,
            "target_id": target_id,
            "created_at": now(connection),
        },
    )


def happened(connection: Connection, project: str, action: str, target_id: str) -> bool:
    query = select(audit_events.c.project).filter_by(action=action, target_id=target_id).limit(1)
    return connection.scalar(query) == project


def page(database: Database, project: str, cursor: str | None, limit: int) -> Sequence[Record]:
    return database.all(newest_first(select(audit_events).filter_by(project=project), cursor, limit))

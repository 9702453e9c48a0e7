"""Repeating a request that creates something. The key is kept on the thing created, and goes with it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Table, select

from propensa_store.database import Database, Record, lock
from propensa_store.errors import Conflict


@dataclass(frozen=True)
class Idempotency:
    key: str | None
    fingerprint: str
    # A release that adds a field to a request changes its fingerprint. This knows the request by what was stored.
    same: Callable[[Record], bool] | None = None

    @classmethod
    def of(cls, key: str | None, body: Any, same: Callable[[Record], bool] | None = None) -> "Idempotency":
        return cls(key, hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest(), same)

    def earlier(self, connection: Connection, table: Table, project: str) -> Record | None:
        """What an earlier request with this key created. A twin in flight waits for this transaction."""
        if self.key is None:
            return None
        lock(connection, f"{table.name} {project} {self.key}")
        found = connection.execute(select(table).filter_by(project=project, idempotency_key=self.key)).first()
        if found and found.fingerprint != self.fingerprint and not (self.same and self.same(found)):
            raise Conflict(
                "idempotency_conflict",
                "This Idempotency-Key was already used with another body. Use a new key for a new request.",
            )
        return found

    def look_up(self, database: Database, table: Table, project: str) -> Record | None:
        """The same outside a transaction, to spare a repeated request its work."""
        with database.engine.connect() as connection:
            return self.earlier(connection, table, project)

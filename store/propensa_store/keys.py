"""API keys. Only a digest is kept; keys are long and random, so a fast hash is enough."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, func, insert, select, update

from propensa_store.database import Database, Record, now
from propensa_store.tables import api_keys, new_id


@dataclass(frozen=True)
class Actor:
    """Who acts: a stored key or, with no `key_id`, the service's own."""

    project: str
    role: str
    name: str
    key_id: str | None = None

    @property
    def is_viewer(self) -> bool:
        return self.role != "analyst"


def new_secret() -> str:
    return f"propensa_{secrets.token_hex(24)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(database: Database, project: str, role: str, name: str) -> tuple[str, str]:
    """The new key's id and its secret, which cannot be shown again."""
    id, secret = new_id(), new_secret()
    with database.write() as connection:
        connection.execute(
            insert(api_keys).values(
                id=id,
                project=project,
                role=role,
                name=name,
                digest=digest(secret),
                created_at=now(connection),
            )
        )
    return id, secret


_BY_DIGEST = select(*api_keys.c["project", "role", "name", "id"]).where(
    api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None)
)


def identify(database: Database, secret: str) -> Actor | None:
    key = database.first(_BY_DIGEST, digest=digest(secret))
    return Actor(*key) if key else None


def every(database: Database) -> Sequence[Record]:
    return database.all(select(api_keys).order_by(api_keys.c.id))


def revoke(database: Database, id: str) -> bool:
    with database.write() as connection:
        revoked_at = func.coalesce(api_keys.c.revoked_at, now(connection))
        change = update(api_keys).where(api_keys.c.id == id).values(revoked_at=revoked_at)
        return bool(connection.execute(change).rowcount)

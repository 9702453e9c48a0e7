"""The schema. A change here needs a migration; a test compares the two."""

import secrets
import time
from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

ID_PATTERN = "[0-9a-f]{32}"


def new_id() -> str:
    """Ids sort by age, so the last id of a page is the cursor of the next."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would drop the zone without converting."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def _part_of(table: str) -> ForeignKey:
    return ForeignKey(f"{table}.id", ondelete="CASCADE")


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

# Documents are kept as text: JSONB refuses NUL and reorders keys.
datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("profile", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    UniqueConstraint("project", "idempotency_key"),
    Index(None, "project", "id"),
)

# Each column is a Parquet file of its own, cut into pieces, so that a job fetches only what it reads.
dataset_chunks = Table(
    "dataset_chunks",
    metadata,
    Column("dataset_id", Text, _part_of("datasets"), primary_key=True),
    Column("column_number", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

analyses = Table(
    "analyses",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("dataset_id", Text, nullable=False),  # no foreign key: aggregates outlive their dataset
    Column("name", Text),
    Column("labels", JSON, nullable=False),
    Column("spec", Text, nullable=False),
    Column("format_version", Integer, nullable=False),
    Column("queue", Text, nullable=False, server_default="long"),
    Column("status", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("fraction", Double, nullable=False),
    Column("error", JSON(none_as_null=True)),
    Column("attempt", Integer, nullable=False),  # rises with every claim, and fences off earlier holders
    Column("lost_attempts", Integer, nullable=False),
    Column("lease_expires_at", Moment),
    Column("idempotency_key", Text),
    Column("fingerprint", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("updated_at", Moment, nullable=False),
    UniqueConstraint("project", "idempotency_key"),
    Index(None, "project", "id"),
    Index(None, "status", "project", "id"),
    Index(None, "project", "queue", "started_at"),
    Index(None, "project", "updated_at"),
    Index(None, "dataset_id"),
    Index(None, "finished_at"),
)

# The labels again, one a row, for searching.
analysis_labels = Table(
    "analysis_labels",
    metadata,
    Column("analysis_id", Text, _part_of("analyses"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index(None, "key", "value", "analysis_id"),
)

results = Table(
    "results",
    metadata,
    Column("analysis_id", Text, _part_of("analyses"), primary_key=True),
    Column("document", Text, nullable=False),
)

# Row-level output: each chunk is a Parquet file of consecutive rows, so that a page fetches only its own.
row_chunks = Table(
    "row_chunks",
    metadata,
    Column("analysis_id", Text, _part_of("analyses"), primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# Where each project's changes have got to.
feeds = Table(
    "feeds",
    metadata,
    Column("project", Text, primary_key=True),
    Column("stamped_at", Moment, nullable=False),
    Column("last_event_id", Text),
)

events = Table(
    "events",
    metadata,
    Column("project", Text, primary_key=True),
    # Sorts in the order of the commits, whatever the locale: Danish puts "aa" last.
    Column("id", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("type", Text, nullable=False),
    Column("dataset_id", Text),
    Column("analysis_id", Text),
    Column("created_at", Moment, nullable=False),
)

audit_events = Table(
    "audit_events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("key_id", Text),
    Column("key_name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target_id", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Index(None, "project", "id"),
    Index(None, "target_id"),
)

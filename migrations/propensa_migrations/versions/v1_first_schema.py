"""Keys, datasets, analyses with their output, and the audit log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

MOMENT = sa.DateTime(timezone=True)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _part_of(parent: str, table: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{parent}.id"], f"fk_{table}_{column}", ondelete="CASCADE")


def _index(table: str, *columns: str) -> None:
    op.create_index("_".join(["ix", table, *columns]), table, list(columns))


def upgrade() -> None:
    op.create_table(
        "api_keys",
        *_required(sa.Text, "id", "project", "role", "name", "digest"),
        *_required(MOMENT, "created_at"),
        *_optional(MOMENT, "revoked_at"),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )

    op.create_table(
        "datasets",
        *_required(sa.Text, "id", "project", "name", "sha256", "fingerprint"),
        *_optional(sa.Text, "idempotency_key"),
        *_required(sa.BigInteger, "bytes"),
        *_required(MOMENT, "created_at"),
        *_required(sa.JSON, "labels"),
        *_required(sa.Text, "profile"),
        sa.PrimaryKeyConstraint("id", name="pk_datasets"),
        sa.UniqueConstraint("project", "idempotency_key", name="uq_datasets_project_idempotency_key"),
    )
    _index("datasets", "project", "id")

    op.create_table(
        "dataset_chunks",
        *_required(sa.Text, "dataset_id"),
        *_required(sa.Integer, "column_number", "position"),
        *_required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("dataset_id", "column_number", "position", name="pk_dataset_chunks"),
        _part_of("datasets", "dataset_chunks", "dataset_id"),
    )

    op.create_table(
        "analyses",
        *_required(sa.Text, "id", "project", "dataset_id", "status", "stage", "fingerprint"),
        *_optional(sa.Text, "name", "idempotency_key"),
        *_required(sa.Integer, "format_version", "attempt", "lost_attempts"),
        *_required(sa.Double, "fraction"),
        *_required(MOMENT, "created_at", "updated_at"),
        *_optional(MOMENT, "started_at", "finished_at", "lease_expires_at"),
        *_optional(sa.JSON, "error"),
        *_required(sa.JSON, "labels"),
        *_required(sa.Text, "spec"),
        sa.PrimaryKeyConstraint("id", name="pk_analyses"),
        sa.UniqueConstraint("project", "idempotency_key", name="uq_analyses_project_idempotency_key"),
    )
    _index("analyses", "project", "id")
    _index("analyses", "status", "project", "id")
    _index("analyses", "project", "started_at")
    _index("analyses", "project", "updated_at")
    _index("analyses", "dataset_id")
    _index("analyses", "finished_at")

    op.create_table(
        "analysis_labels",
        *_required(sa.Text, "analysis_id", "key", "value"),
        sa.PrimaryKeyConstraint("analysis_id", "key", name="pk_analysis_labels"),
        _part_of("analyses", "analysis_labels", "analysis_id"),
    )
    _index("analysis_labels", "key", "value", "analysis_id")

    op.create_table(
        "results",
        *_required(sa.Text, "analysis_id", "document"),
        sa.PrimaryKeyConstraint("analysis_id", name="pk_results"),
        _part_of("analyses", "results", "analysis_id"),
    )

    op.create_table(
        "row_chunks",
        *_required(sa.Text, "analysis_id"),
        *_required(sa.BigInteger, "start", "stop"),
        *_required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("analysis_id", "start", name="pk_row_chunks"),
        _part_of("analyses", "row_chunks", "analysis_id"),
    )

    op.create_table(
        "audit_events",
        *_required(sa.Text, "id", "project", "key_name", "action", "target_id"),
        *_optional(sa.Text, "key_id"),
        *_required(MOMENT, "created_at"),
        sa.PrimaryKeyConstraint("id", name="pk_audit_events"),
    )
    _index("audit_events", "project", "id")
    _index("audit_events", "target_id")

    if op.get_bind().dialect.name == "postgresql":
        for table in ("dataset_chunks", "row_chunks"):  # Parquet is compressed already
            op.execute(f"ALTER TABLE {table} ALTER COLUMN data SET STORAGE EXTERNAL")

"""Each project's feed of events, and the queue that an analysis waits in."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "feeds",
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("stamped_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_event_id", sa.Text),
        sa.PrimaryKeyConstraint("project", name="pk_feeds"),
    )
    op.execute("INSERT INTO feeds (project, stamped_at) SELECT project, max(updated_at) FROM analyses GROUP BY project")
    op.create_table(
        "events",
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("dataset_id", sa.Text),
        sa.Column("analysis_id", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("project", "id", name="pk_events"),
    )
    # The cost of a job that is already waiting is unknown, so it must not take the place kept for quick ones.
    op.add_column("analyses", sa.Column("queue", sa.Text, nullable=False, server_default="long"))
    op.drop_index("ix_analyses_project_started_at", "analyses")
    op.create_index("ix_analyses_project_queue_started_at", "analyses", ["project", "queue", "started_at"])

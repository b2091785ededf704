"""The flows that listen for events, and the events that have not started their runs yet."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "listeners", *_texts("event", "listener", "flow"), sa.PrimaryKeyConstraint("event", "listener", "flow")
    )
    op.create_table(
        "pending_events",
        *_texts("id", "listener", "event", "flow", "raised_by"),
        sa.Column("is_complete", sa.Boolean(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        *_texts("details"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("pending_events_in_order", "pending_events", ["listener", "event", "flow", "at"])
    op.create_index("pending_events_by_run", "pending_events", ["raised_by"])
    op.create_table(
        "last_alerts",
        *_texts("listener", "event", "flow"),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("listener", "event", "flow"),
    )
    op.add_column("throttles", sa.Column("is_reported", sa.Boolean(), nullable=False, server_default=sa.false()))

"""The calls of `once` activities."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    texts = ("id", "activity", "workflow_type", "run_id", "activity_id", "claim", "state")
    times = ("scheduled_at", "deadline", "seen_at", "changed_at")
    op.create_table(
        "once_calls",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        *(sa.Column(name, sa.Double(), nullable=False) for name in times),
        sa.Column("ended_at", sa.Double()),
        sa.Column("error_id", sa.Text()),
        sa.Column("trace_key", sa.Text(), nullable=False),
        *(sa.Column(name, sa.LargeBinary(), nullable=False) for name in ("shown", "arguments")),
        sa.Column("result", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("once_calls_by_state", "once_calls", ["state", "changed_at"])

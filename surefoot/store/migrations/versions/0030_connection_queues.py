"""The steps that wait for a connection, and the time that runs have spent queued behind others."""

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    texts = ("run_id", "loop", "step", "ticket", "workflow_id", "task_queue", "name", "origin", "first_run", "runs")
    op.create_table(
        "queued_steps",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("position", "concurrency", "shared")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("since", "seconds_left", "seen_at")),
        sa.Column("rate", sa.Double()),
        sa.Column("is_signalled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "loop", "position", "step"),
    )
    op.create_index("queued_steps_by_ticket", "queued_steps", ["ticket"])
    op.create_index("queued_steps_in_order", "queued_steps", ["task_queue", "name", "origin", "since"])
    op.create_index("queued_steps_by_run", "queued_steps", ["first_run", "since"])
    op.add_column("throttles", sa.Column("last_start", sa.Text()))
    for name in ("queued_seconds", "queued_until"):
        op.add_column("runs", sa.Column(name, sa.Double(), nullable=False, server_default="0"))

"""Bulk actions, and the items that each has still to do."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    required = ("id", "kind", "title", "options", "task_queue", "counts", "reasons")
    op.create_table(
        "jobs",
        *(sa.Column(name, sa.Text(), nullable=False) for name in required),
        *(sa.Column(name, sa.Text()) for name in ("request", "requested_by", "via")),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("is_stopped", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("jobs_by_request", "jobs", ["request"], unique=True)
    op.create_index("jobs_by_end", "jobs", ["ended_at"])
    op.create_table(
        "job_items",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("job", "item")),
        sa.Column("n", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("version", "note")),
        sa.PrimaryKeyConstraint("job", "item"),
    )
    op.create_index("job_items_in_order", "job_items", ["job", "n"])

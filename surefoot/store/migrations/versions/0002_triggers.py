"""Deployed flows, streaks, deliveries, errands, shared connections and users."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "connections",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "deployments",
        sa.Column("flow", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("task_queue", sa.Text(), nullable=False),
        sa.Column("trigger", sa.Text()),
        sa.Column("timeout", sa.Double(), nullable=False),
        sa.Column("pause_after", sa.Integer(), nullable=False),
        sa.Column("borrows", sa.Text(), nullable=False),
        sa.Column("input", sa.LargeBinary(), nullable=False),
        sa.Column("deployed_at", sa.Double(), nullable=False),
        sa.Column("deployed_by", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.PrimaryKeyConstraint("flow", "version"),
    )
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("can_edit_retry_data", sa.Boolean(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_index("users_by_token", "users", ["token_hash"], unique=True)
    op.add_column("flows", sa.Column("version", sa.Integer()))
    op.add_column("flows", sa.Column("pause_reason", sa.Text()))
    op.add_column("flows", sa.Column("failure_streak", sa.Integer(), server_default="0", nullable=False))
    op.add_column("flows", sa.Column("epoch", sa.Text(), server_default="", nullable=False))
    op.add_column("runs", sa.Column("epoch", sa.Text(), server_default="", nullable=False))
    op.add_column("runs", sa.Column("dedupe", sa.Text()))
    op.add_column("runs", sa.Column("is_promised", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("runs", sa.Column("errand", sa.Text()))
    op.add_column("runs", sa.Column("parent", sa.Text()))
    op.add_column("runs", sa.Column("is_failing", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("ledger", sa.Column("fingerprint", sa.Text(), server_default="", nullable=False))
    op.create_index("runs_by_lineage", "runs", ["lineage"])
    op.create_index("runs_by_parent", "runs", ["parent"])
    op.create_index("runs_one_per_delivery", "runs", ["dedupe"], unique=True)

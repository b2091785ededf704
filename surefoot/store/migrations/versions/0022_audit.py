"""The audit list."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.create_table(
        "audit_entries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("actor", "via", "action", "target")),
        sa.Column("targets", sa.Integer(), nullable=False),
        sa.Column("flow", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("audit_by_time", "audit_entries", ["at", "id"])
    for name in ("actor", "action", "target", "flow"):
        op.create_index(f"audit_by_{name}", "audit_entries", [name, "at", "id"])
    op.create_table(
        "audit_targets",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("entry", "target")),
        sa.PrimaryKeyConstraint("entry", "target"),
    )
    op.create_index("audit_targets_by_name", "audit_targets", ["target"])

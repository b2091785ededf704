"""The queues in which runs with the same `concurrency.key` take turns."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "turns",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("run_id", "flow", "key")),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("most_at_once", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("has_turn", "must_be_called")),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_index("turns_in_order", "turns", ["has_turn", "flow", "key", "position"])

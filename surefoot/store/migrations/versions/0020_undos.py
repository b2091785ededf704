"""The undos of runs, and the work that a resume does again after them."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("runs", sa.Column("is_undoing", sa.Boolean(), nullable=False, server_default=sa.false()))
    texts = ("run_id", "loop", "step", "work", "undo_work", "source_run")
    op.create_table(
        "undos",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("position", "source_position", "turn")),
        sa.Column("child", sa.Text(), nullable=True),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_assumed_done", "is_waived")),
        sa.PrimaryKeyConstraint("run_id", "loop", "position", "step"),
    )
    op.create_index("undos_by_turn", "undos", ["run_id", "turn"])
    op.create_index("undos_by_work", "undos", ["work"])
    op.create_table(
        "retired_work",
        sa.Column("work", sa.Text(), primary_key=True),
        sa.Column("lineage", sa.Text(), nullable=False),
    )
    op.create_index("retired_work_by_lineage", "retired_work", ["lineage"])

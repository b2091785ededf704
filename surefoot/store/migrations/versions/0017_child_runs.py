"""The links between a `flow` step and the run that it starts."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for name in ("caller", "caller_step", "family"):
        op.add_column("runs", sa.Column(name, sa.Text(), nullable=True))
    op.create_index("runs_by_caller", "runs", ["caller", "caller_step"], unique=True)
    op.create_index("runs_by_family", "runs", ["family"])
    texts = ("work", "lineage", "run_id", "loop", "step", "child", "child_lineage")
    op.create_table(
        "child_runs",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("work_time", sa.Double(), nullable=False),
        sa.Column("error_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("work"),
    )
    op.create_index("child_runs_by_lineage", "child_runs", ["lineage"])
    op.create_index("child_runs_by_place", "child_runs", ["run_id", "loop", "position"])
    op.create_index("child_runs_by_error", "child_runs", ["error_id"])

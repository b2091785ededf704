"""When each worker was last seen to poll."""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("task_queue", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )

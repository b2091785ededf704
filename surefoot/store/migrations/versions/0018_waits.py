"""Approvals and callbacks."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "waits",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "lineage", "run_id", "loop", "step", "type")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("position", "round")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_expired", "is_taken", "needs_signal")),
        *(sa.Column(name, sa.Double()) for name in ("began_at", "expires_at", "answered_at")),
        *(sa.Column(name, sa.Text()) for name in ("verdict", "workflow_id", "token_digest")),
        *(sa.Column(name, sa.LargeBinary()) for name in ("token", "message", "answer")),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("waits_by_place", "waits", ["run_id", "step", "loop", "position"])
    op.create_index("waits_by_signal", "waits", ["needs_signal"])
    op.create_index("waits_by_token", "waits", ["token_digest"], unique=True)

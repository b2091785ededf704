"""Indexes from which the error queue's counts can be read without its rows."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.drop_index("errors_by_kind", "errors")
    kind = ["state", "flow", "step", "classification", "source", "outcome", "message"]
    op.create_index("errors_by_kind", "errors", [*kind, "id"])
    is_retried = sa.text("retry_count > 0 OR errand IS NOT NULL OR next_retry_at IS NOT NULL")
    op.create_index("errors_retried", "errors", ["id"], sqlite_where=is_retried, postgresql_where=is_retried)

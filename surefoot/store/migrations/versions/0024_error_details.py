"""An error's reason, by which it is grouped, the request that failed, and its hold."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.add_column("errors", sa.Column("reason", sa.Text(), nullable=False, server_default=""))
    op.add_column("errors", sa.Column("hold", sa.Text()))
    op.add_column("errors", sa.Column("request", sa.Text()))
    op.drop_index("errors_by_kind", "errors")
    # A message may be encrypted, so it cannot be cut short.
    op.execute("UPDATE errors SET reason = CASE WHEN length(message) <= 160 THEN message ELSE code END")
    kind = ["state", "flow", "step", "classification", "source", "outcome", "reason"]
    op.create_index("errors_by_kind", "errors", [*kind, "id"])
    is_held = sa.text("hold IS NOT NULL")
    op.create_index("errors_held", "errors", ["subject"], sqlite_where=is_held, postgresql_where=is_held)

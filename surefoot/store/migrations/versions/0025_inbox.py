"""The inbox's notices, and the indexes by which the inbox and a record's history are read."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.create_table(
        "notices",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("run_id", "code")),
        sa.Column("flow", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
    )
    op.create_index("notices_by_flow", "notices", ["flow", "code", "at", "run_id"])
    for name in ("identity", "removed", "action"):
        op.add_column("parcels", sa.Column(name, sa.Text(), nullable=True))
    for name in ("subject", "identity"):
        op.create_index(f"errors_by_{name}", "errors", [name])
    is_of_record = "ended_at IS NOT NULL AND fate <> 'unchanged' AND item IS NULL"
    for name, table, columns, condition in (
        ("parcels_by_subject", "parcels", ["subject", "ended_at"], is_of_record),
        ("parcels_by_identity", "parcels", ["identity", "ended_at"], "identity IS NOT NULL"),
        ("parcels_by_removal", "parcels", ["removed"], "removed IS NOT NULL"),
        ("ledger_in_doubt", "ledger", ["error_id", "state", "run_id"], "state = 'unknown' AND error_id IS NULL"),
        ("warnings_of_undos", "warnings", ["run_id"], "code IN ('UNDO_FAILED', 'UNDO_PENDING')"),
    ):
        op.create_index(name, table, columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))

"""Cursors, and how far each import has come."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "cursors",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("flow", "step", "per", "collection", "field")),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("moved_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("flow", "step", "per"),
    )
    texts = ("id", "run_id", "work", "flow", "step", "per", "collection", "field", "phase")
    counts = ("change", "seen", "created", "deleted", "pages")
    op.create_table(
        "imports",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.Column("was_reset", sa.Boolean(), nullable=False),
        sa.Column("start", sa.Text(), nullable=True),
        sa.Column("greatest", sa.Text(), nullable=True),
        sa.Column("after", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in counts),
        sa.Column("unmapped", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("imports_by_run", "imports", ["run_id"])
    op.create_index("imports_by_work", "imports", ["work"])
    op.create_index("imports_by_step", "imports", ["flow", "step", "written_at"])
    op.create_index("imports_by_phase", "imports", ["phase"])
    op.create_table(
        "import_keys",
        sa.Column("import_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("import_id", "key"),
    )

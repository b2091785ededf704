"""The files that imports have taken from folders, and who is importing each folder."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    texts = ("flow", "step", "folder", "name_digest", "name", "stamp", "sha256", "work")
    op.create_table(
        "imported_files",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("created", sa.BigInteger(), nullable=True),
        sa.Column("updated", sa.BigInteger(), nullable=True),
        sa.Column("gone_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("flow", "step", "folder", "name_digest"),
    )
    op.create_index("imported_files_by_work", "imported_files", ["work"])
    op.create_index("imported_files_by_age", "imported_files", ["gone_at"])
    op.create_table(
        "folder_leases",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("flow", "step", "folder", "work", "holder")),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("flow", "step", "folder"),
    )

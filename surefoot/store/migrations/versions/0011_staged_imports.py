"""Stages the rows of a large import."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "staged_imports",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("work", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("touched_at", sa.Double(), nullable=False),
        sa.Column("batches", sa.Integer(), nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("updated", sa.BigInteger(), nullable=False),
        sa.Column("note", sa.Text()),
    )
    op.create_table(
        "staged_batches",
        sa.Column("import_id", sa.Text(), primary_key=True),
        sa.Column("n", sa.Integer(), primary_key=True),
        sa.Column("records", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "staged_keys",
        sa.Column("import_id", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("place", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )

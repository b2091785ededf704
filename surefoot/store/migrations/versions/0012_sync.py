"""The changes of collections, and what exports know about their targets."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("records", sa.Column("change", sa.BigInteger(), server_default="0", nullable=False))
    op.create_index("records_by_change", "records", ["collection", "change", "key"])
    op.create_table(
        "collections",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("last_change", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "synced",
        sa.Column("flow", sa.Text(), primary_key=True),
        sa.Column("step", sa.Text(), primary_key=True),
        sa.Column("identity", sa.Text(), primary_key=True),
        sa.Column("trace_key", sa.Text()),
        sa.Column("remote_id", sa.Text()),
        sa.Column("action", sa.Text()),
        sa.Column("status", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("updated_digest", sa.Text()),
        sa.Column("collection", sa.Text()),
        sa.Column("record_key", sa.Text()),
        sa.Column("listed_at", sa.Double(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("sent_at", sa.Double()),
    )
    op.create_index("synced_by_record", "synced", ["flow", "step", "record_key"])
    op.create_table(
        "watermarks",
        sa.Column("flow", sa.Text(), primary_key=True),
        sa.Column("step", sa.Text(), primary_key=True),
        sa.Column("trace_key", sa.Text()),
        sa.Column("collection", sa.Text()),
        sa.Column("basis", sa.Text()),
        sa.Column("epoch", sa.Text(), nullable=False),
        sa.Column("change", sa.BigInteger()),
        sa.Column("used_at", sa.Double(), nullable=False),
    )
    op.create_index("watermarks_by_collection", "watermarks", ["collection"])
    op.create_table(
        "rechecks",
        sa.Column("flow", sa.Text(), primary_key=True),
        sa.Column("step", sa.Text(), primary_key=True),
        sa.Column("record_key", sa.Text(), primary_key=True),
        sa.Column("change", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "listings",
        sa.Column("manifest", sa.Text(), primary_key=True),
        sa.Column("epoch", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger()),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("after_change", sa.BigInteger(), nullable=False),
        sa.Column("after_key", sa.Text(), nullable=False),
        sa.Column("listed", sa.Integer(), nullable=False),
        sa.Column("unlisted", sa.Integer(), nullable=False),
    )

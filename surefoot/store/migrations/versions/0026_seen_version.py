"""The version of a record that the person who retried it had seen."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.add_column("parcels", sa.Column("seen_version", sa.BigInteger()))

"""Which encryption key has replaced which."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column("encryption_keys", sa.Column("replaced_by", sa.Text()))
    op.add_column("encryption_keys", sa.Column("retired_at", sa.Double()))

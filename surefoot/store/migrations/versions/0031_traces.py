"""Each run's place in an OpenTelemetry trace."""

import sqlalchemy as sa
from alembic import op

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    op.add_column("runs", sa.Column("trace_parent", sa.Text()))
    op.add_column("runs", sa.Column("trace", sa.Text()))

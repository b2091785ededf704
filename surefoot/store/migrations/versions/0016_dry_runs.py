"""An index of the dry runs, by which counts leave them out without reading every run."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    is_dry = sa.text("\"trigger\" = 'dry_run'")
    op.create_index("runs_dry", "runs", ["started_at"], sqlite_where=is_dry, postgresql_where=is_dry)

"""An import with `missing: delete` stages its pages as a large file does, so its keys no longer hold records."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    # An import that was holding records has lost them. As a partial one, it deletes nothing.
    op.execute(
        "UPDATE imports SET phase = 'reading', after = '', reason = 'Surefoot was upgraded during the import'"
        " WHERE id IN (SELECT import_id FROM import_keys WHERE data IS NOT NULL) AND phase IN ('reading', 'merging')"
    )
    op.drop_column("import_keys", "data")

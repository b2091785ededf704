"""Tables of the imports that are too large for one transaction."""

from sqlalchemy import BigInteger, Column, Double, Integer, Table, Text

from surefoot.store.tables.columns import KeptData, KeptJson, metadata

staged_imports = Table(
    "staged_imports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("collection", Text, nullable=False),
    Column("work", Text),  # by which a repeat of its step finds it
    Column("state", Text, nullable=False),
    Column("touched_at", Double, nullable=False),
    Column("batches", Integer, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("updated", BigInteger, nullable=False),
    Column("note", KeptJson),
)

staged_batches = Table(
    "staged_batches",
    metadata,
    Column("import_id", Text, primary_key=True),
    Column("n", Integer, primary_key=True),
    Column("records", KeptData, nullable=False),  # by key
)

staged_keys = Table(
    "staged_keys",
    metadata,
    Column("import_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("place", Text, nullable=False),  # such as `line 3`
    sqlite_with_rowid=False,
)

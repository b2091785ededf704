"""Tables of stored files."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from surefoot.store.tables.columns import encrypted, metadata

files = Table(
    "files",
    metadata,
    Column("key", Text, primary_key=True),
    Column("id", Text),  # what a file value names. Null while it is written or deleted, so that it cannot be read
    Column("lineage", Text),  # of the runs that may read it. Null until its run exists
    Column("size", BigInteger, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("holds_secret", Boolean, nullable=False),
    Column("is_deleted", Boolean, nullable=False),  # its chunks are deleted a few at a time
    Column("written_at", Double, nullable=False),
    Index("files_by_id", "id", unique=True),
)

file_chunks = Table(
    "file_chunks",
    metadata,
    Column("file", Text, primary_key=True),  # its `key`
    Column("number", Integer, primary_key=True),
    Column("is_encrypted", Boolean, nullable=False),
    Column("data", LargeBinary, nullable=False, info=encrypted(only_if="is_encrypted")),
)

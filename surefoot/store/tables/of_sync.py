"""Tables of what exports know about their targets, and of how far they have compared a collection."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text

from surefoot.store.tables.columns import KeptJson, KeptText, metadata

synced = Table(
    "synced",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("identity", Text, primary_key=True),
    Column("trace_key", KeptText),
    Column("remote_id", KeptJson),
    Column("action", Text),
    Column("status", Text),
    Column("digest", Text),
    Column("updated_digest", Text),
    Column("collection", Text),
    Column("record_key", Text),
    Column("listed_at", Double, nullable=False),
    Column("position", Integer, nullable=False),
    Column("sent_at", Double),
    Index("synced_by_record", "flow", "step", "record_key"),
)

watermarks = Table(
    "watermarks",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("trace_key", Text),  # as the step has it written
    Column("collection", Text),
    Column("basis", Text),  # a digest of all else that the requests depend on. Null if no change is followed
    Column("epoch", Text, nullable=False),  # is new whenever the watermark becomes void
    Column("change", BigInteger),  # every record up to this change has been dealt with, or is in `rechecks`
    Column("used_at", Double, nullable=False),
    Index("watermarks_by_collection", "collection"),
)

rechecks = Table(
    "rechecks",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("record_key", Text, primary_key=True),
    Column("change", BigInteger, nullable=False),
)

listings = Table(
    "listings",
    metadata,
    Column("manifest", Text, primary_key=True),
    Column("epoch", Text, nullable=False),
    Column("since", BigInteger),
    Column("until", BigInteger, nullable=False),
    Column("phase", Text, nullable=False),
    Column("after_change", BigInteger, nullable=False),
    Column("after_key", Text, nullable=False),
    Column("listed", Integer, nullable=False),
    Column("unlisted", Integer, nullable=False),
)

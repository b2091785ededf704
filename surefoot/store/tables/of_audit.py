"""Tables of the audit list. They hold names and ids, and never a flow's data."""

from sqlalchemy import Column, Double, Index, Integer, Table, Text

from surefoot.store.tables.columns import Json, metadata

audit_entries = Table(
    "audit_entries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("via", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),  # the first, if there are several
    Column("targets", Integer, nullable=False),
    Column("flow", Text),
    Column("detail", Json, nullable=False),
    Index("audit_by_time", "at", "id"),
    *(Index(f"audit_by_{name}", name, "at", "id") for name in ("actor", "action", "target", "flow")),
)

audit_targets = Table(  # of bulk actions only
    "audit_targets",
    metadata,
    Column("entry", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Index("audit_targets_by_name", "target"),
)

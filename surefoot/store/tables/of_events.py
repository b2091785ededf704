"""Tables of the events that start alert flows. A flow whose trigger has `events` is a **listener**."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Table, Text

from surefoot.store.tables.columns import DiagnosticJson, metadata

listeners = Table(
    "listeners",
    metadata,
    Column("event", Text, primary_key=True),
    Column("listener", Text, primary_key=True),
    Column("flow", Text, primary_key=True),  # empty for all flows
)

pending_events = Table(
    "pending_events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("listener", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("flow", Text, nullable=False),
    Column("raised_by", Text, nullable=False),  # a run, which may be a follow-up run
    Column("is_complete", Boolean, nullable=False),  # if not, its count may grow until that run ends
    Column("count", BigInteger, nullable=False),
    Column("at", Double, nullable=False),
    Column("details", DiagnosticJson, nullable=False),
    Index("pending_events_in_order", "listener", "event", "flow", "at"),
    Index("pending_events_by_run", "raised_by"),
)

last_alerts = Table(
    "last_alerts",
    metadata,
    Column("listener", Text, primary_key=True),
    Column("event", Text, primary_key=True),
    Column("flow", Text, primary_key=True),
    Column("at", Double, nullable=False),  # of the run from which `at_most_every` counts
)

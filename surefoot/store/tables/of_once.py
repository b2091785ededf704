"""The ledger of the users' own activities, which belong to no run."""

from sqlalchemy import Column, Double, Index, Table, Text

from surefoot.store.tables.columns import KeptData, KeptText, metadata

once_calls = Table(
    "once_calls",
    metadata,
    Column("id", Text, primary_key=True),
    Column("activity", Text, nullable=False),
    Column("workflow_type", Text, nullable=False),  # these four say who made the latest claim
    Column("run_id", Text, nullable=False),
    Column("activity_id", Text, nullable=False),
    Column("scheduled_at", Double, nullable=False),
    Column("claim", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("changed_at", Double, nullable=False),
    Column("error_id", Text),  # its open error
    Column("trace_key", KeptText, nullable=False),  # these are always sealed
    Column("shown", KeptData, nullable=False),
    Column("arguments", KeptData, nullable=False),
    Column("result", KeptData),
    Index("once_calls_by_state", "state", "changed_at"),
)

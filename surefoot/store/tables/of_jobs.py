"""Tables of bulk actions."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, Text

from surefoot.store.tables.columns import DiagnosticJson, Json, metadata

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("request", Text),  # a digest of what was asked for, while the same request would join it
    Column("options", Json, nullable=False),
    Column("requested_by", Text),
    Column("via", Text),
    Column("task_queue", Text, nullable=False),
    Column("total", Integer, nullable=False),
    Column("is_stopped", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("counts", Json, nullable=False),
    Column("reasons", DiagnosticJson, nullable=False),
    Index("jobs_by_request", "request", unique=True),
    Index("jobs_by_end", "ended_at"),
)

job_items = Table(  # those that are still to do
    "job_items",
    metadata,
    Column("job", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("n", Integer, nullable=False),
    Column("version", Text),
    Column("note", Text),
    Index("job_items_in_order", "job", "n"),
)

"""The table of the workers that poll."""

from sqlalchemy import Column, Double, Table, Text

from surefoot.store.tables.columns import metadata

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("task_queue", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)

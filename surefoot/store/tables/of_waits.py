"""The table of approvals and callbacks."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from surefoot.store.tables.columns import RunData, encrypted, metadata, place_columns

waits = Table(
    "waits",
    metadata,
    Column("id", Text, primary_key=True),  # the same for this step and item in every run of a lineage
    Column("lineage", Text, nullable=False),
    *place_columns(primary_key=False),  # in the latest run that has come to it
    Column("type", Text, nullable=False),
    Column("round", Integer, nullable=False),  # how often it has been asked anew
    Column("began_at", Double),
    Column("expires_at", Double),
    Column("is_expired", Boolean, nullable=False),
    Column("verdict", Text),
    Column("answered_at", Double),
    Column("is_taken", Boolean, nullable=False),  # the answer has become a step's output
    Column("workflow_id", Text),
    Column("needs_signal", Boolean, nullable=False),
    Column("token_digest", Text),
    Column("token", LargeBinary, info=encrypted()),
    Column("message", RunData),
    Column("answer", RunData),
    Index("waits_by_place", "run_id", "step", "loop", "position"),
    Index("waits_by_signal", "needs_signal"),
    Index("waits_by_token", "token_digest", unique=True),
)

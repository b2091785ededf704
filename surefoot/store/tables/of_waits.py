"""The tables of what steps wait for: approvals, callbacks and connections."""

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

queued_steps = Table(
    "queued_steps",
    metadata,
    *place_columns(),
    Column("ticket", Text, nullable=False),
    Column("workflow_id", Text, nullable=False),
    Column("task_queue", Text, nullable=False),
    Column("name", Text, nullable=False),  # with `origin`, the connection that it waits for
    Column("origin", Text, nullable=False),
    Column("concurrency", Integer, nullable=False),
    Column("rate", Double),
    Column("first_run", Text, nullable=False),
    Column("runs", Text, nullable=False),  # from `first_run` down to its own, each id followed by a line break
    Column("shared", Integer, nullable=False),  # how many of these the request before it has too
    Column("since", Double, nullable=False),
    Column("seconds_left", Double, nullable=False),  # of its run's limit
    Column("seen_at", Double, nullable=False),  # when it was called, or last seen waiting on a worker. Else 0
    Column("is_signalled", Boolean, nullable=False),
    Index("queued_steps_by_ticket", "ticket"),
    Index("queued_steps_in_order", "task_queue", "name", "origin", "since"),
    Index("queued_steps_by_run", "first_run", "since"),
)

"""Tables of runs, their steps, and the ledger of their writes."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, false, text

from surefoot.store.tables.columns import (
    DiagnosticJson,
    DiagnosticText,
    FailureJson,
    Json,
    KeptJson,
    RunData,
    encrypted,
    metadata,
    place_columns,
)

IS_DRY = text("\"trigger\" = 'dry_run'")
IS_UNKNOWN = text("state = 'unknown' AND error_id IS NULL")  # the others are settled in the error queue
IS_OF_UNDO = text("code IN ('UNDO_FAILED', 'UNDO_PENDING')")

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("lineage", Text, nullable=False),  # the key of the first run in a chain of resumes
    Column("resumed_from", Text),
    Column("flow", Text, nullable=False),
    Column("definition", Text, nullable=False),
    Column("file", Text),
    Column("trigger", Text, nullable=False),
    Column("task_queue", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("error", FailureJson),
    Column("has_begun", Boolean, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("ended_at", Double),
    Column("epoch", Text, nullable=False, server_default=""),
    Column("dedupe", Text),
    Column("is_promised", Boolean, nullable=False, server_default=false()),
    Column("errand", Text, key="follow_up"),  # `errand` in the database, `follow_up` in code
    Column("parent", Text),
    Column("is_failing", Boolean, nullable=False, server_default=false()),
    Column("errand_step", Text, key="follow_up_step"),
    Column("is_undoing", Boolean, nullable=False, server_default=false()),
    Column("caller", Text),
    Column("caller_step", Text),
    Column("family", Text),
    Column("queued_seconds", Double, nullable=False, server_default="0"),
    Column("queued_until", Double, nullable=False, server_default="0"),
    Column("trace_parent", Text),
    Column("trace", Text),
    Index("runs_by_caller", "caller", "caller_step", unique=True),
    Index("runs_by_family", "family"),
    Index("runs_one_per_delivery", "dedupe", unique=True),
    Index("runs_by_lineage", "lineage"),
    Index("runs_by_parent", "parent"),
    Index("runs_one_successor", "resumed_from", unique=True),
    Index("runs_dry", "started_at", sqlite_where=IS_DRY, postgresql_where=IS_DRY),
    Index("runs_by_time", "started_at", "id"),
    Index("runs_by_flow", "flow", "started_at", "id"),
    Index("runs_by_status", "status", "started_at", "id"),
)

run_values = Table(
    "run_values",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),  # input, trigger or output
    Column("value", RunData, nullable=False),
)

steps = Table(
    "steps",
    metadata,
    *place_columns(),
    Column("work", Text),  # the same for this step and item in every run of a lineage
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", FailureJson),
    Column("skipped_for", Text),
    Column("reused", Boolean, nullable=False),
    Column("shown", Integer),  # the iteration that reports show, once a loop has ended
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("output", RunData),
    Index("steps_by_work", "work"),
)

attempts = Table(
    "attempts",
    metadata,
    *place_columns(),
    Column("page", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("waited_ms", BigInteger, nullable=False),
    Column("next_wait_ms", BigInteger),  # null when no attempt is to follow
    Column("status_code", Integer),
    Column("error", FailureJson),
    Column("request", DiagnosticText),  # the request line, and maybe headers, a blank line and some of the body
    Column("body", DiagnosticJson),  # the start of an error reply
)

iterations = Table(
    "iterations",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("loop", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("identity", Text, nullable=False),  # from the item's id or content, so that it survives a change of order
    Column("flawless", Boolean, nullable=False),
    Column("item", RunData, nullable=False),
    Column("result", RunData),
    Column("first_position", Integer),  # in a retry, the `index` that the item had
)

pages = Table(
    "pages",
    metadata,
    *place_columns(),
    Column("page", Integer, primary_key=True),
    Column("address", Text, nullable=False),  # a digest of the cursor that asked for it
    Column("next", KeptJson, info=encrypted(b'"sealed:', b'"')),  # the next page's cursor. Schema 0004 wrote this form
    Column("reason", Text),  # why the list is partial
    Column("bytes_so_far", Integer, nullable=False),
    Column("items", RunData, nullable=False),  # no bytes at all, for a reply that only ended the list
    Column("items_digest", Text),
    Column("tally", Json),
    # With fewer columns, SQLite would prefer the primary key, and go through all of a list's pages.
    Index("pages_by_address", "address", "run_id", "loop", "position", "step"),
    Index("pages_by_items", "items_digest", "run_id", "loop", "position", "step"),
)

ledger = Table(
    "ledger",
    metadata,
    Column("work", Text, primary_key=True),
    Column("lineage", Text, nullable=False),
    *place_columns(primary_key=False),
    Column("state", Text, nullable=False),
    Column("claim", Text, nullable=False),
    Column("deadline", Double, nullable=False),  # the request does not leave after this
    Column("work_time", Double, nullable=False),  # the `now` that it was built with
    Column("repeat_key", Text),  # a request with the same one may be sent again, until `repeatable_until`
    Column("repeatable_until", Double),
    Column("error", FailureJson),
    Column("output", RunData),
    Column("fingerprint", Text, nullable=False, server_default=""),  # a digest of the request, for its key
    Column("error_id", Text),  # the queued error of its iteration
    Column("note", Json),  # what the write is recognised by at the other end, such as a signature
    Index("ledger_by_error", "error_id"),
    Index("ledger_by_lineage", "lineage", "state"),
    Index("ledger_by_run", "run_id", "state"),
    Index(
        "ledger_in_doubt",
        "error_id",
        "state",
        "run_id",
        sqlite_where=IS_UNKNOWN,
        postgresql_where=IS_UNKNOWN,
    ),
)

child_runs = Table(
    "child_runs",
    metadata,
    Column("work", Text, primary_key=True),
    Column("lineage", Text, nullable=False),
    *place_columns(primary_key=False),
    Column("child", Text, nullable=False),
    Column("child_lineage", Text, nullable=False),
    Column("work_time", Double, nullable=False),
    Column("error_id", Text),
    Index("child_runs_by_lineage", "lineage"),
    Index("child_runs_by_place", "run_id", "loop", "position"),
    Index("child_runs_by_error", "error_id"),
)

warnings = Table(
    "warnings",
    metadata,
    *place_columns(),
    Column("code", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("message", DiagnosticText, nullable=False),
    Index("warnings_of_undos", "run_id", sqlite_where=IS_OF_UNDO, postgresql_where=IS_OF_UNDO),
)

notices = Table(
    "notices",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("code", Text, primary_key=True),
    Column("flow", Text, nullable=False),
    Column("at", Double, nullable=False),
    Index("notices_by_flow", "flow", "code", "at", "run_id"),
)

renamed_steps = Table(
    "renamed_steps",
    metadata,
    Column("lineage", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("first_id", Text, nullable=False),  # the id under which its work is stored
)

undos = Table(
    "undos",
    metadata,
    *place_columns(),  # the run to undo, and the undo's place in whichever run makes it
    Column("work", Text, nullable=False),  # of the step that it undoes
    Column("undo_work", Text, nullable=False),
    Column("source_run", Text, nullable=False),  # where that step succeeded, which may be an earlier run
    Column("source_position", Integer, nullable=False),
    Column("turn", Integer, nullable=False),  # -1 if it is not due
    Column("child", Text),  # if set, the row stands for all the undos of this run of a `flow` step
    Column("is_assumed_done", Boolean, nullable=False),
    Column("is_waived", Boolean, nullable=False),  # it failed, and a person has resumed the run all the same
    Index("undos_by_turn", "run_id", "turn"),
    Index("undos_by_work", "work"),
)

retired_work = Table(
    "retired_work",
    metadata,
    Column("work", Text, primary_key=True),  # undone, or made from what was undone. Its step has a new key since
    Column("lineage", Text, nullable=False),
    Index("retired_work_by_lineage", "lineage"),
)

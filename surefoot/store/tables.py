"""The schema. A change here needs a revision in `migrations/versions`. Times are seconds since the epoch."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)

from surefoot.flow import values

metadata = MetaData()


class Json(TypeDecorator[Any]):
    """JSON as text. The databases' own JSON types would not keep a number's digits or the order of keys."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else values.dump_text(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else values.load(value)


def _place(*, primary_key: bool = True) -> list[Column[Any]]:
    """See `places.Place`."""
    return [
        Column("run_id", Text, primary_key=primary_key, nullable=False),
        Column("loop", Text, primary_key=primary_key, nullable=False),
        Column("position", Integer, primary_key=primary_key, nullable=False),
        Column("step", Text, primary_key=primary_key, nullable=False),
    ]


# A LargeBinary column holds JSON that may be large. It comes last in its row, and is decoded only when it is needed.

definitions = Table(
    "definitions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Json, nullable=False),
)

flows = Table(
    "flows",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Text, nullable=False),  # the newest, whether it was deployed or only run
    Column("updated_at", Double, nullable=False),
    Column("version", Integer),  # the deployed one
    Column("pause_reason", Text),  # null unless it is paused
    Column("failure_streak", Integer, nullable=False, server_default="0"),
    Column("epoch", Text, nullable=False, server_default=""),  # changes on `enable`; runs of another do not count
)

deployments = Table(
    "deployments",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("task_queue", Text, nullable=False),
    # What it takes to start a run where the flow's plugins are not loaded.
    Column("trigger", Json),
    Column("timeout", Double, nullable=False),
    Column("pause_after", Integer, nullable=False),
    Column("borrows", Json, nullable=False),
    Column("input", LargeBinary, nullable=False),
    Column("deployed_at", Double, nullable=False),
    Column("deployed_by", Text),
    Column("source", Text),  # the file as it was written, comments included
)

connections = Table(
    "connections",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Json, nullable=False),
    Column("updated_at", Double, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("can_edit_retry_data", Boolean, nullable=False),
    Column("token_hash", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("users_by_token", "token_hash", unique=True),
)

flow_values = Table(
    "flow_values",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ciphertext", Text, nullable=False),
    Column("updated_at", Double, nullable=False),
)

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
    Column("error", Json),
    Column("has_begun", Boolean, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("ended_at", Double),
    Column("epoch", Text, nullable=False, server_default=""),
    Column("dedupe", Text),
    Column("is_promised", Boolean, nullable=False, server_default=false()),
    Column("errand", Text),
    Column("parent", Text),
    Column("is_failing", Boolean, nullable=False, server_default=false()),
    Column("errand_step", Text),
    Index("runs_one_per_delivery", "dedupe", unique=True),
    Index("runs_by_lineage", "lineage"),
    Index("runs_by_parent", "parent"),
    Index("runs_one_successor", "resumed_from", unique=True),
    Index("runs_by_time", "started_at", "id"),
    Index("runs_by_flow", "flow", "started_at", "id"),
    Index("runs_by_status", "status", "started_at", "id"),
)

run_values = Table(
    "run_values",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),  # input, trigger or output
    Column("value", LargeBinary, nullable=False),
)

steps = Table(
    "steps",
    metadata,
    *_place(),
    Column("work", Text),  # the same for this step and item in every run of a lineage
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Json),
    Column("skipped_for", Text),
    Column("reused", Boolean, nullable=False),
    Column("shown", Integer),  # the iteration that stands for a loop once it has ended
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("output", LargeBinary),
    Index("steps_by_work", "work"),
)

attempts = Table(
    "attempts",
    metadata,
    *_place(),
    Column("page", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("waited_ms", BigInteger, nullable=False),
    Column("next_wait_ms", BigInteger),  # null when no attempt is to follow
    Column("status_code", Integer),
    Column("error", Json),
    Column("request", Text),
    Column("body", Json),  # the start of an error reply
)

iterations = Table(
    "iterations",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("loop", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("identity", Text, nullable=False),  # from the item's id or content, so that it survives a change of order
    Column("flawless", Boolean, nullable=False),
    Column("item", LargeBinary, nullable=False),
    Column("result", LargeBinary),
    Column("first_position", Integer),  # in a retry, the `index` that the item had
)

pages = Table(
    "pages",
    metadata,
    *_place(),
    Column("page", Integer, primary_key=True),
    Column("address", Text, nullable=False),  # a digest of the URL that was read
    Column("next", Json),
    Column("reason", Text),  # why there is no next page, when the API has more
    Column("bytes_so_far", Integer, nullable=False),
    Column("items", LargeBinary, nullable=False),
    Index("pages_by_address", "address", "run_id"),
)

ledger = Table(
    "ledger",
    metadata,
    Column("work", Text, primary_key=True),
    Column("lineage", Text, nullable=False),
    *_place(primary_key=False),
    Column("state", Text, nullable=False),
    Column("claim", Text, nullable=False),
    Column("deadline", Double, nullable=False),  # the request does not leave after this
    Column("work_time", Double, nullable=False),  # the `now` that it was built with
    Column("repeat_key", Text),  # a request with the same one may be sent again, until `repeatable_until`
    Column("repeatable_until", Double),
    Column("error", Json),
    Column("output", LargeBinary),
    Column("fingerprint", Text, nullable=False, server_default=""),  # of the request, for its idempotency key
    Column("error_id", Text),  # the queued error of its iteration
    Column("note", Json),  # what the write is recognised by at the other end, such as a signature
    Index("ledger_by_error", "error_id"),
    Index("ledger_by_lineage", "lineage", "state"),
    Index("ledger_by_run", "run_id", "state"),
)

_Ordered = Text().with_variant(Text(collation="C"), "postgresql")  # by code point, as SQLite does

records = Table(
    "records",
    metadata,
    Column("collection", Text, primary_key=True),
    Column("key", _Ordered, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("terms", Text, nullable=False),  # see `search.terms_of`
    Column("data", LargeBinary, nullable=False),
)

manifests = Table(
    "manifests",
    metadata,
    Column("id", Text, primary_key=True),
    *_place(primary_key=False),
    Column("flow", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("work_time", Double, nullable=False),
    Column("collection", Text),
    Column("is_loop", Boolean, nullable=False),
    Column("rules", Json, nullable=False),
    Column("requested_by", Text),
    Column("resend", Boolean, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Index("manifests_by_run", "run_id"),
    Index("manifests_by_origin", "origin"),
)

parcels = Table(
    "parcels",
    metadata,
    Column("manifest", Text, primary_key=True),
    Column("n", Integer, primary_key=True),
    Column("first_n", Integer, nullable=False),
    Column("work", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("error_id", Text),
    Column("from_backlog", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("fate", Text, nullable=False),
    Column("ended_at", Double),
    Column("log", Json),
    Column("item", LargeBinary),
)

claims = Table(
    "claims",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("identity", Text, primary_key=True),
    Column("trace_key", Text),
    Column("subject", Text, nullable=False),
    Column("token", Text, nullable=False),
    Column("manifest", Text),  # null once it is in the error queue
    Column("n", Integer, nullable=False),
    Column("error_id", Text),
    Column("deadline", Double, nullable=False),
    Column("repeatable_until", Double),
    Column("can_verify", Boolean, nullable=False),
    Column("shape", Text, nullable=False),
    Column("members", Integer, nullable=False),
    Column("sent", LargeBinary),
    Index("claims_by_manifest", "manifest"),
)

backlog = Table(
    "backlog",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("identity", Text),  # it waits while this is claimed
    Column("manifest", Text, nullable=False),
    Column("n", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("kept_at", Double, nullable=False),
    Column("errand", Text),
    Index("backlog_by_manifest", "manifest"),
)

# A query uses the partial index only if it has this very text, with no parameter.
IS_RETRIED = text("(retry_count > 0 OR errand IS NOT NULL OR next_retry_at IS NOT NULL)")

errors = Table(
    "errors",
    metadata,
    Column("id", _Ordered, primary_key=True),  # sorts by time
    Column("flow", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("identity", Text, nullable=False),
    Column("trace_key", Text),
    Column("origin", Text, nullable=False),  # the run
    Column("manifest", Text, nullable=False),
    Column("n", Integer, nullable=False),
    Column("work", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("collection", Text),
    Column("state", Text, nullable=False),  # open, or who resolved it: user or auto
    Column("classification", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("code", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("status_code", Integer),
    Column("edited", Boolean, nullable=False),
    Column("expired", Boolean, nullable=False),
    Column("retry_count", Integer, nullable=False),
    Column("auto_retries", Integer, nullable=False),
    Column("next_retry_at", Double),
    Column("errand", Text),  # the one that is retrying it
    Column("created_at", Double, nullable=False),
    Column("resolved_at", Double),
    Column("hint", Text, nullable=False),
    Column("history", Json),  # who edited, retried and resolved it
    Column("edits", Json),
    Column("response", Json),
    Column("data", LargeBinary),
    Index("errors_by_state", "state", "id"),
    Index("errors_by_step", "flow", "step", "state", "id"),
    Index("errors_by_kind", "state", "flow", "step", "classification", "source", "outcome", "message", "id"),
    Index("errors_retried", "id", sqlite_where=IS_RETRIED, postgresql_where=IS_RETRIED),
    Index("errors_by_record", "flow", "step", "identity"),
    Index("errors_by_origin", "origin"),
    Index("errors_by_errand", "errand"),
    Index("errors_by_retry_time", "next_retry_at"),
    Index("errors_by_age", "expired", "flow", "step", "id"),
)

events = Table(
    "events",
    metadata,
    Column("manifest", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("entry", Json, nullable=False),
    Index("events_by_manifest", "manifest"),
)

throttles = Table(
    "throttles",
    metadata,
    Column("name", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("target", Integer, nullable=False),
    Column("current", Integer, nullable=False),
    Column("strikes", Integer, nullable=False),
    Column("wait_until", Double, nullable=False),
    Column("next_start", Double, nullable=False),
    Column("leases", Json, nullable=False),
)

oauth_tokens = Table(
    "oauth_tokens",
    metadata,
    Column("key", Text, primary_key=True),
    Column("ciphertext", Text),
    Column("holder", Text),  # who is fetching a new one
    Column("held_until", Double, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("is_link", Boolean, nullable=False),  # a one-time link, which is exchanged for a session
    Column("expires_at", Double, nullable=False),
)

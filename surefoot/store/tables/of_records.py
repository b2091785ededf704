"""Tables of collections, exports and the error queue."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, false, text

from surefoot.store.tables.columns import (
    DiagnosticJson,
    DiagnosticText,
    Json,
    KeptData,
    KeptJson,
    KeptText,
    QueueRulesJson,
    metadata,
    place_columns,
)

_Ordered = Text().with_variant(Text(collation="C"), "postgresql")  # sorts by code point, as SQLite does

records = Table(
    "records",
    metadata,
    Column("collection", Text, primary_key=True),
    Column("key", _Ordered, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("terms", Text, nullable=False),  # see `search.terms_of`
    Column("imported", Json),  # the version at which an import or a person's fix last changed each field
    Column("change", BigInteger, nullable=False, server_default="0"),  # see `changes`
    Column("data", KeptData, nullable=False),
    Index("records_by_change", "collection", "change", "key"),
)

collections = Table(
    "collections",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_change", BigInteger, nullable=False),
)

manifests = Table(
    "manifests",
    metadata,
    Column("id", Text, primary_key=True),
    *place_columns(primary_key=False),
    Column("flow", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("work_time", Double, nullable=False),
    Column("collection", Text),
    Column("is_loop", Boolean, nullable=False),
    Column("rules", QueueRulesJson, nullable=False),
    Column("requested_by", Text),
    Column("resend", Boolean, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Index("manifests_by_run", "run_id"),
    Index("manifests_by_origin", "origin"),
)

# A query uses a partial index only if it has the same text. An item has no subject that anyone could search for.
IS_OF_RECORD = text("ended_at IS NOT NULL AND fate <> 'unchanged' AND item IS NULL")
_HAS_IDENTITY, _IS_REMOVAL = text("identity IS NOT NULL"), text("removed IS NOT NULL")

manifest_entries = Table(
    "parcels",  # the stored name
    metadata,
    Column("manifest", Text, primary_key=True),
    Column("n", Integer, primary_key=True),
    Column("first_n", Integer, nullable=False),
    Column("work", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("error_id", Text),
    Column("from_backlog", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("fate", Text, key="status", nullable=False),  # `fate` in the database, `status` in code
    Column("ended_at", Double),
    Column("log", DiagnosticJson),
    # These three are for a record's history, and are set with `ended_at`.
    Column("identity", Text),  # unless the trace key is the record's key
    Column("removed", Text),  # for a delete, the subject that the record had
    Column("action", Text),
    Column("item", KeptData),
    Column("seen_version", BigInteger),
    Index("parcels_by_subject", "subject", "ended_at", sqlite_where=IS_OF_RECORD, postgresql_where=IS_OF_RECORD),
    Index("parcels_by_identity", "identity", "ended_at", sqlite_where=_HAS_IDENTITY, postgresql_where=_HAS_IDENTITY),
    Index("parcels_by_removal", "removed", sqlite_where=_IS_REMOVAL, postgresql_where=_IS_REMOVAL),
)

claims = Table(
    "claims",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("identity", Text, primary_key=True),
    Column("trace_key", KeptText),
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
    Column("key_salt", Text, nullable=False, server_default=""),
    Column("writes_url", Boolean, nullable=False, server_default=false()),
    Column("record_version", BigInteger, nullable=False, server_default="0"),
    Column("record", KeptData),
    Column("sent", KeptData),
    Index("claims_by_manifest", "manifest"),
)

backlog = Table(
    "backlog",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("identity", Text),  # the record waits while this identity has a claim
    Column("manifest", Text, nullable=False),
    Column("n", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("kept_at", Double, nullable=False),
    Column("errand", Text, key="follow_up"),  # the run that is sending it
    Index("backlog_by_manifest", "manifest"),
)

# A query uses the partial index only if it has exactly this text. `errand` is the stored name of `follow_up`.
IS_RETRIED = text("(retry_count > 0 OR errand IS NOT NULL OR next_retry_at IS NOT NULL)")
IS_HELD = text("hold IS NOT NULL")

errors = Table(
    "errors",
    metadata,
    Column("id", _Ordered, primary_key=True),  # sorts by time
    Column("flow", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("identity", Text, nullable=False),
    Column("trace_key", KeptText),
    Column("origin", Text, nullable=False),  # the run that first listed the record
    Column("manifest", Text, nullable=False),
    Column("n", Integer, nullable=False),
    Column("work", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("collection", Text),
    Column("state", Text, nullable=False),  # open, or who resolved it: user or auto
    Column("classification", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("code", Text, nullable=False),
    Column("message", DiagnosticText, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("status_code", Integer),
    Column("edited", Boolean, nullable=False),
    Column("expired", Boolean, nullable=False),
    Column("superseded", Boolean, nullable=False, server_default=false()),  # a retry would repeat or undo a later send
    Column("retry_count", Integer, nullable=False),
    Column("auto_retries", Integer, nullable=False),
    Column("next_retry_at", Double),
    Column("errand", Text, key="follow_up"),  # the run that is retrying it
    Column("created_at", Double, nullable=False),
    Column("resolved_at", Double),
    Column("reason", DiagnosticText, nullable=False, server_default=""),  # see `error_reasons`
    Column("hold", Text),  # see `holds`
    Column("hint", DiagnosticText, nullable=False),
    Column("history", Json),  # who edited, retried and resolved it
    Column("edits", KeptJson),
    Column("request", DiagnosticJson),  # the last that was sent
    Column("response", DiagnosticJson),
    Column("data", KeptData),
    Index("errors_by_state", "state", "id"),
    Index("errors_by_step", "flow", "step", "state", "id"),
    Index("errors_by_kind", "state", "flow", "step", "classification", "source", "outcome", "reason", "id"),
    Index("errors_held", "subject", sqlite_where=IS_HELD, postgresql_where=IS_HELD),
    Index("errors_retried", "id", sqlite_where=IS_RETRIED, postgresql_where=IS_RETRIED),
    Index("errors_by_record", "flow", "step", "identity"),
    Index("errors_by_subject", "subject"),
    Index("errors_by_identity", "identity"),
    Index("errors_by_origin", "origin"),
    Index("errors_by_errand", "follow_up"),
    Index("errors_by_retry_time", "next_retry_at"),
    Index("errors_by_age", "expired", "flow", "step", "id"),
)

events = Table(
    "events",
    metadata,
    Column("manifest", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("entry", DiagnosticJson, nullable=False),
    Index("events_by_manifest", "manifest"),
)

url_versions = Table(
    "url_versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("listed_at", Double, nullable=False),
    Column("position", Integer, nullable=False),
    Column("record", Text),
    Column("is_late", Boolean, nullable=False),
    Column("sending_until", Double, nullable=False),
    Index("url_versions_by_url", "url"),
    Index("url_versions_by_age", "listed_at"),
)

"""Collections, exports, the error queue, rate limits, OAuth2 tokens and sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "backlog",
        sa.Column("flow", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text()),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("kept_at", sa.Double(), nullable=False),
        sa.Column("errand", sa.Text()),
        sa.PrimaryKeyConstraint("flow", "step", "subject"),
    )
    op.create_index("backlog_by_manifest", "backlog", ["manifest"])
    op.create_table(
        "claims",
        sa.Column("flow", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("trace_key", sa.Text()),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("manifest", sa.Text()),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("error_id", sa.Text()),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("repeatable_until", sa.Double()),
        sa.Column("can_verify", sa.Boolean(), nullable=False),
        sa.Column("shape", sa.Text(), nullable=False),
        sa.Column("members", sa.Integer(), nullable=False),
        sa.Column("sent", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("flow", "step", "identity"),
    )
    op.create_index("claims_by_manifest", "claims", ["manifest"])
    op.create_table(
        "errors",
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("flow", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("trace_key", sa.Text()),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("work", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("collection", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("classification", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("status_code", sa.Integer()),
        sa.Column("edited", sa.Boolean(), nullable=False),
        sa.Column("expired", sa.Boolean(), nullable=False),
        sa.Column("retry_count", sa.Integer(), nullable=False),
        sa.Column("auto_retries", sa.Integer(), nullable=False),
        sa.Column("next_retry_at", sa.Double()),
        sa.Column("errand", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("resolved_at", sa.Double()),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("history", sa.Text()),
        sa.Column("edits", sa.Text()),
        sa.Column("response", sa.Text()),
        sa.Column("data", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("errors_by_age", "errors", ["expired", "flow", "step", "id"])
    op.create_index("errors_by_errand", "errors", ["errand"])
    op.create_index(
        "errors_by_kind", "errors", ["state", "flow", "step", "classification", "source", "outcome", "message"]
    )
    op.create_index("errors_by_origin", "errors", ["origin"])
    op.create_index("errors_by_record", "errors", ["flow", "step", "identity"])
    op.create_index("errors_by_retry_time", "errors", ["next_retry_at"])
    op.create_index("errors_by_state", "errors", ["state", "id"])
    op.create_index("errors_by_step", "errors", ["flow", "step", "state", "id"])
    op.create_table(
        "events",
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("entry", sa.Text(), nullable=False),
    )
    op.create_index("events_by_manifest", "events", ["manifest"])
    op.create_table(
        "manifests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("loop", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("flow", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("work_time", sa.Double(), nullable=False),
        sa.Column("collection", sa.Text()),
        sa.Column("is_loop", sa.Boolean(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.Column("requested_by", sa.Text()),
        sa.Column("resend", sa.Boolean(), nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("manifests_by_origin", "manifests", ["origin"])
    op.create_index("manifests_by_run", "manifests", ["run_id"])
    op.create_table(
        "oauth_tokens",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("ciphertext", sa.Text()),
        sa.Column("holder", sa.Text()),
        sa.Column("held_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "parcels",
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("first_n", sa.Integer(), nullable=False),
        sa.Column("work", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("error_id", sa.Text()),
        sa.Column("from_backlog", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("fate", sa.Text(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("log", sa.Text()),
        sa.Column("item", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("manifest", "n"),
    )
    op.create_table(
        "records",
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("key", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("collection", "key"),
    )
    op.create_table(
        "sessions",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("token_hash"),
    )
    op.create_table(
        "throttles",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("target", sa.Integer(), nullable=False),
        sa.Column("current", sa.Integer(), nullable=False),
        sa.Column("strikes", sa.Integer(), nullable=False),
        sa.Column("wait_until", sa.Double(), nullable=False),
        sa.Column("next_start", sa.Double(), nullable=False),
        sa.Column("leases", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", "origin"),
    )
    op.add_column("iterations", sa.Column("first_position", sa.Integer()))
    op.add_column("ledger", sa.Column("error_id", sa.Text()))
    op.add_column("ledger", sa.Column("note", sa.Text()))
    op.create_index("ledger_by_error", "ledger", ["error_id"])
    op.add_column("runs", sa.Column("errand_step", sa.Text()))

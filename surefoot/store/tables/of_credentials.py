"""Tables of users, sessions, secrets and tokens."""

from sqlalchemy import Boolean, Column, Double, Index, Table, Text

from surefoot.store.tables.columns import encrypted, metadata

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

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("is_link", Boolean, nullable=False),  # a one-time link, which is exchanged for a session
    Column("expires_at", Double, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ciphertext", Text, nullable=False, info=encrypted()),
    Column("updated_at", Double, nullable=False),
)

oauth_tokens = Table(
    "oauth_tokens",
    metadata,
    Column("key", Text, primary_key=True),
    Column("ciphertext", Text, info=encrypted()),
    Column("holder", Text),  # the worker that is fetching a new token
    Column("held_until", Double, nullable=False),
)

authorizations = Table(
    "authorizations",
    metadata,
    Column("id", Text, primary_key=True),  # a digest of its `state`
    Column("account", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("ciphertext", Text, info=encrypted()),  # until it ends
    Column("message", Text),
    Column("expires_at", Double, nullable=False),
)

encryption_keys = Table(
    "encryption_keys",
    metadata,
    Column("fingerprint", Text, primary_key=True),  # one for each key that data has been encrypted with
    Column("replaced_by", Text),  # the newest key, once a rotation has begun
    Column("retired_at", Double),  # when that rotation ended
)

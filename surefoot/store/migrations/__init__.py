"""Schema revisions, one file each in `versions`. Alembic is imported only when there is something to migrate."""

from pathlib import Path

from sqlalchemy import BigInteger, Column, Connection, MetaData, String, Table, func, inspect, literal, select

from surefoot.exceptions import RefusedError
from surefoot.store.tables import metadata

HEAD = "0031"
_POSTGRESQL_LOCK = int.from_bytes(b"surefoot")

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def is_current(connection: Connection) -> bool:
    return _revision(connection) == HEAD


def upgrade(connection: Connection) -> None:
    """Runs under a lock, so that of several processes one migrates and the others find it done."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(literal(_POSTGRESQL_LOCK, BigInteger))))
    revision = _revision(connection)
    if revision is None:
        metadata.create_all(connection, checkfirst=False)
        _version.create(connection)
        connection.execute(_version.insert().values(version_num=HEAD))
    elif revision > HEAD:
        raise RefusedError(f"The database has schema {revision}, from a newer Surefoot. This one knows up to {HEAD}")
    elif revision < HEAD:
        run_revisions(connection, HEAD)


def run_revisions(connection: Connection, up_to: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, up_to)


def _revision(connection: Connection) -> str | None:
    return connection.scalar(select(_version)) if inspect(connection).has_table(_version.name) else None

"""The files that each `import` step has taken from a folder, and the lease under which it does so."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_, select

from surefoot.flow import limits
from surefoot.flow.values import digest
from surefoot.store.bulk_queries import has_row
from surefoot.store.database import lock_name, upsert
from surefoot.store.tables.of_imports import folder_leases, imported_files


class FolderId(NamedTuple):
    flow: str
    step: str
    folder: str


class ImportedFile(NamedTuple):
    name: str
    stamp: str
    sha256: str
    work: str
    created: int | None = None
    updated: int | None = None


_file, _lease = imported_files.c, folder_leases.c
_FILES = select(*(_file[name] for name in ImportedFile._fields))


def _is_of(table: Table, folder: FolderId) -> ColumnElement[bool]:
    return and_(*(table.c[name] == value for name, value in folder._asdict().items()))


def get(connection: Connection, folder: FolderId, name: str) -> ImportedFile | None:
    row = connection.execute(_FILES.where(_is_of(imported_files, folder), _file.name_digest == digest(name))).first()
    return ImportedFile(*row) if row else None


def present(connection: Connection, folder: FolderId) -> list[ImportedFile]:
    query = _FILES.where(_is_of(imported_files, folder), _file.gone_at.is_(None))
    return [ImportedFile(*row) for row in connection.execute(query)]


def of_work(connection: Connection, folder: FolderId, work: str) -> list[ImportedFile]:
    query = _FILES.where(_is_of(imported_files, folder), _file.work == work)
    return sorted(ImportedFile(*row) for row in connection.execute(query))


def save(connection: Connection, folder: FolderId, file: ImportedFile) -> None:
    row = folder._asdict() | file._asdict() | {"name_digest": digest(file.name), "gone_at": None}
    upsert(connection, imported_files, row)


def update(connection: Connection, folder: FolderId, name: str, **changes: Any) -> None:
    is_it = and_(_is_of(imported_files, folder), _file.name_digest == digest(name))
    connection.execute(imported_files.update().where(is_it).values(changes))


def note_gone(connection: Connection, folder: FolderId, names: Iterable[str]) -> None:
    """A file is remembered for a while, since one that comes back, or that a listing missed, is not new."""
    for name in names:
        update(connection, folder, name, gone_at=time.time())


def delete_old(connection: Connection) -> None:
    connection.execute(imported_files.delete().where(_file.gone_at < time.time() - limits.GONE_FILE_SECONDS))
    connection.execute(folder_leases.delete().where(_lease.expires_at < time.time() - limits.GONE_FILE_SECONDS))


def rename(connection: Connection, flow: str, old: str, new: str) -> None:
    """What the step already has under its new id stays."""
    other = imported_files.alias()
    has_own = has_row(
        other.c.step == new, *(other.c[name] == _file[name] for name in ("flow", "folder", "name_digest"))
    )
    is_old = and_(_file.flow == flow, _file.step == old)
    connection.execute(imported_files.delete().where(is_old, has_own))
    connection.execute(imported_files.update().where(is_old).values(step=new))


def take_lease(connection: Connection, folder: FolderId, work: str, holder: str, seconds: float) -> bool:
    """A later attempt at the same work need not wait for the earlier one's lease to end."""
    lock_name(connection, f"folders/{folder.flow}")
    is_held = and_(_is_of(folder_leases, folder), _lease.work != work, _lease.expires_at > time.time())
    if connection.execute(select(_lease.holder).where(is_held).with_for_update()).first():
        return False
    upsert(
        connection,
        folder_leases,
        folder._asdict() | {"work": work, "holder": holder, "expires_at": time.time() + seconds},
    )
    return True


def renew_lease(connection: Connection, folder: FolderId, holder: str, seconds: float) -> bool:
    """Returns False if another attempt has taken it. Otherwise none can until this transaction ends."""
    own = folder_leases.update().where(_is_of(folder_leases, folder), _lease.holder == holder)
    return connection.execute(own.values(expires_at=time.time() + seconds)).rowcount == 1


def release_lease(connection: Connection, folder: FolderId, holder: str) -> None:
    connection.execute(folder_leases.delete().where(_is_of(folder_leases, folder), _lease.holder == holder))

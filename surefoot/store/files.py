"""Stored files. They are in the database, since workers share nothing else, and move one chunk to a transaction.

A file belongs to a lineage, and lasts while any run of it does. A chunk that holds a secret is encrypted.
"""

import asyncio
import hashlib
import io
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from sqlalchemy import Connection, and_, bindparam, exists, or_, select

from surefoot.exceptions import NotFoundError, UnavailableError
from surefoot.flow import limits
from surefoot.flow.files import ID_PREFIX, File, has_file_shape, plain_name, plain_type
from surefoot.flow.values import Json, digest
from surefoot.store import sealing
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import Database, insert_new, lock_name
from surefoot.store.tables.of_files import file_chunks, files
from surefoot.store.tables.of_runs import runs

CHUNK_BYTES = limits.MB
_MARGIN_BYTES = 4 * limits.SECRET_CHARACTERS  # searched on each side of a chunk, since a secret may straddle two
_ABANDONED_SECONDS = 3600
_CHUNKS_DELETED_AT_ONCE = 16
_FILES_DELETED_AT_ONCE = 1_000

_FIND = select(files).where(files.c.id == bindparam("id"), files.c.lineage == bindparam("lineage"))
_IS_OF_FILE = (files.c.id == bindparam("id"), file_chunks.c.file == files.c.key)
_CHUNK = select(file_chunks.c.is_encrypted, file_chunks.c.data)
_CHUNK = _CHUNK.where(*_IS_OF_FILE, file_chunks.c.number == bindparam("number"))
_UPDATE = files.update().where(files.c.key == bindparam("own_key"), ~files.c.is_deleted)
_IS_UNUSED = or_(
    files.c.is_deleted,
    and_(or_(files.c.id.is_(None), files.c.lineage.is_(None)), files.c.written_at < bindparam("before")),
    and_(files.c.lineage.is_not(None), ~exists().where(runs.c.lineage == files.c.lineage)),
)


@dataclass(frozen=True)
class _Draft:
    key: str
    lineage: str | None
    secrets: tuple[str, ...]


async def save(
    database: Database,
    content: BinaryIO | bytes,
    name: str,
    content_type: str,
    *,
    lineage: str | None = None,
    secrets: Iterable[str] = (),
) -> File:
    """Stores a file, which is readable only once it is whole. `secrets` adds to those that the database knows.

    A file without a `lineage` must be given one by `adopt`, or it is swept.
    """
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    draft, hasher = _Draft(uuid.uuid4().hex, lineage, tuple(secrets)), hashlib.sha256()
    size, holds_secret = source.seek(0, io.SEEK_END), False

    def read(start: int) -> tuple[bytes, bytes]:
        source.seek(first := max(start - _MARGIN_BYTES, 0))
        around = source.read(start - first + CHUNK_BYTES + _MARGIN_BYTES)
        hasher.update(chunk := around[start - first : start - first + CHUNK_BYTES])
        return chunk, around

    for number in range(_count_chunks(size)):
        chunk, around = await asyncio.to_thread(read, number * CHUNK_BYTES)
        holds_secret |= await database.write(_add_chunk, draft, number, chunk, around)
    # The same content has the same id in a resumed run, where items and requests are recognised by their content.
    own_id = ID_PREFIX + digest(lineage or draft.key, sha256 := hasher.hexdigest())
    file = File(own_id, plain_name(name) or "file", plain_type(content_type), size, sha256, holds_secret)
    await database.write(_finish, draft, file)
    return file


def _count_chunks(size: int) -> int:
    return max(-(-size // CHUNK_BYTES), 1)


def _add_chunk(connection: Connection, draft: _Draft, number: int, chunk: bytes, around: bytes) -> bool:
    """Returns whether it holds a secret."""
    if number == 0:
        row = {"key": draft.key, "lineage": draft.lineage, "size": 0, "sha256": "", "holds_secret": False}
        insert_new(connection, files, row | {"is_deleted": False, "written_at": time.time()})
    else:
        _update(connection, draft)
    sealing.watch_for(draft.secrets)
    holds_secret = sealing.holds_secret(around)
    data = sealing.encrypt(chunk) if holds_secret else chunk
    insert_new(
        connection, file_chunks, {"file": draft.key, "number": number, "is_encrypted": holds_secret, "data": data}
    )
    return holds_secret


def _finish(connection: Connection, draft: _Draft, file: File) -> None:
    lock_name(connection, f"files/{file.id}")
    if connection.scalar(select(files.c.key).where(files.c.id == file.id)) in (None, draft.key):
        _update(connection, draft, id=file.id, size=file.size, sha256=file.sha256, holds_secret=file.holds_secret)
    else:
        connection.execute(_UPDATE, {"own_key": draft.key, "is_deleted": True})  # the lineage has this content already


def _update(connection: Connection, draft: _Draft, **changes: object) -> None:
    if connection.execute(_UPDATE, {"own_key": draft.key, "written_at": time.time(), **changes}).rowcount != 1:
        raise UnavailableError("The file took so long to store that it was given up")


def adopt(connection: Connection, ids: Iterable[str], lineage: str) -> None:
    """Gives files to a run, in the transaction that creates it. Take the ids from `save`, and never from data."""
    for own_id in ids:
        is_free = (files.c.id == own_id, or_(files.c.lineage.is_(None), files.c.lineage == lineage))
        if connection.execute(files.update().where(*is_free).values(lineage=lineage)).rowcount != 1:
            raise UnavailableError("A file was given up before its run could be started")


def discard(connection: Connection, ids: Iterable[str]) -> None:
    """Leaves to the next sweep those of the files that no run has adopted."""
    is_free = (IsAmongKeys(files.c.id), files.c.lineage.is_(None))
    with_keys(connection, files.update().where(*is_free).values(id=None, is_deleted=True), ids)


def has_any(connection: Connection, lineage: str) -> bool:
    return connection.scalar(select(files.c.id).where(files.c.lineage == lineage).limit(1)) is not None


def find(connection: Connection, lineage: str, value: Json) -> File | None:
    """The file that a value stands for, if it is one of this lineage and the value tells the truth about its bytes."""
    row = (
        connection.execute(_FIND, {"id": value["file"], "lineage": lineage}).first() if has_file_shape(value) else None
    )
    if row is None or (value["size"], value["sha256"]) != (row.size, row.sha256):
        return None
    name, content_type = plain_name(value["name"]) or "file", plain_type(value["contentType"])
    return File(row.id, name, content_type, row.size, row.sha256, row.holds_secret)


async def read(database: Database, file: File) -> AsyncIterator[bytes]:
    """Yields the content. Raises NotFoundError if the file is deleted meanwhile."""
    for number in range(_count_chunks(file.size)):
        yield await database.read(_chunk, file, number)


def read_whole(connection: Connection, file: File) -> bytes:
    return b"".join(_chunk(connection, file, number) for number in range(_count_chunks(file.size)))


def _chunk(connection: Connection, file: File, number: int) -> bytes:
    if (row := connection.execute(_CHUNK, {"id": file.id, "number": number}).first()) is None:
        raise NotFoundError(f"The file {file.name} has been deleted")
    return sealing.decrypt(row.data) if row.is_encrypted else bytes(row.data)


def unused(connection: Connection) -> list[str]:
    """The keys of some files whose runs are gone, that never got a run, or that were left half written."""
    query = select(files.c.key).where(_IS_UNUSED).limit(_FILES_DELETED_AT_ONCE)
    return list(connection.scalars(query, {"before": time.time() - _ABANDONED_SECONDS}))


def delete_some(connection: Connection, keys: list[str]) -> bool:
    """Deletes a little of the files that `unused` gave, so that no writer waits long. Returns whether any is left."""
    is_among = IsAmongKeys(files.c.key)
    mark = files.update().where(is_among, ~files.c.is_deleted, _IS_UNUSED).values(id=None, is_deleted=True)
    with_keys(connection, mark, keys, before=time.time() - _ABANDONED_SECONDS)
    chunks = select(file_chunks.c.file, file_chunks.c.number).join(files, files.c.key == file_chunks.c.file)
    found = with_keys(connection, chunks.where(is_among, files.c.is_deleted).limit(_CHUNKS_DELETED_AT_ONCE), keys)
    for key, number in found:
        connection.execute(file_chunks.delete().filter_by(file=key, number=number))
    is_empty = ~exists().where(file_chunks.c.file == files.c.key)
    with_keys(connection, files.delete().where(is_among, files.c.is_deleted, is_empty), keys)
    return len(found) == _CHUNKS_DELETED_AT_ONCE

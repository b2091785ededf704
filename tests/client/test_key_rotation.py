import asyncio
import base64
import contextlib
import os
import re
import time

import pytest
from pydantic import SecretStr
from sqlalchemy import Column, LargeBinary, Table, Text, select

import surefoot
from surefoot.store import (
    authorizations,
    encryption,
    files,
    flows,
    reencryption,
    runs,
    scratch,
    sealing,
    secrets,
    tokens,
)
from surefoot.store.database import Database
from surefoot.store.encryption import Cipher
from surefoot.store.tables import metadata
from surefoot.store.tables.columns import FailureJson, KeptText
from surefoot.store.tables.of_files import file_chunks
from surefoot.store.tables.of_records import events
from surefoot.store.tables.of_runs import pages

SECRET = "tok-1234567890"
DRY = "d" * 32


def a_key():
    return SecretStr(base64.b64encode(os.urandom(32)).decode())


def opened_by(connection, key):
    """Looks at every stored value, whatever its column is declared as, and names the tables that the key opens."""
    rows = ((name, row) for name in metadata.tables for row in connection.exec_driver_sql(f"SELECT * FROM {name}"))
    found = ((name, one) for name, row in rows for one in re.findall(r"gAAAA[\w=-]+", str(tuple(row))))
    return sorted({name for name, one in found if key.decrypt(one) is not None})


def store_one_of_each(connection):
    for n in range(5):
        flows.set_value(connection, "shop", f"k{n}", SECRET)
    tokens.save(connection, "grant", tokens.Tokens("refresh"))
    authorizations.add(connection, "id", "shop", authorizations.Request({}, {}, "", ""), time.time())
    connection.execute(events.insert(), {"manifest": "m", "at": 1.5, "entry": [SECRET]})  # it has no primary key
    page = {"run_id": "r", "loop": "", "position": 0, "step": "s", "page": 1, "address": "", "bytes_so_far": 0}
    connection.execute(pages.insert(), page | {"items": b"", "next": f"sealed:{secrets.encrypt('link')}"})
    runs.create(connection, runs.Run("dry", DRY, DRY, "shop", "", "dry_run", "q", 0, time.time() + 60), {})


@contextlib.asynccontextmanager
async def opened(settings, **keys):
    async with surefoot.Client(settings=settings.model_copy(update=keys)) as client:
        yield client


@pytest.fixture
async def filled(settings, database, monkeypatch):
    """The database of a process that goes on running."""
    monkeypatch.setattr(reencryption, "_SLICE_ROWS", 2)
    await database.write(secrets.save, "TOKEN", SECRET)
    database.keyring.expire()
    await database.write(store_one_of_each)
    await files.save(database, SECRET.encode(), "a.txt", "text/plain")
    return database


async def rotate(settings, **keys):
    async with opened(settings, **keys) as client:
        return await client.secrets.rotate_key()


async def cut_short(settings, monkeypatch, **keys):
    with monkeypatch.context() as patch:
        patch.setattr(reencryption.Ciphertexts, "next_changes", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await rotate(settings, **keys)


@pytest.mark.both_engines
async def test_the_old_key_opens_nothing_afterwards_and_the_new_one_all_of_it(filled, settings):
    await filled.create_scratch(DRY, ["shop"], [])
    copy, old = filled.with_scratch(DRY), encryption.current_key(settings)
    before = await filled.read(opened_by, old)
    assert before == ["authorizations", "events", "file_chunks", "flow_values", "oauth_tokens", "pages", "secrets"]
    assert (await rotate(settings)).reencrypted == 16
    assert await filled.read(opened_by, old) == []
    assert await copy.read(opened_by, old) == []
    assert await filled.read(opened_by, encryption.current_key(settings)) == before
    assert await copy.read(flows.get_value, "shop", "k4") == SECRET
    await filled.write(scratch.drop, DRY)


@pytest.mark.both_engines
async def test_a_running_process_reads_and_writes_throughout(filled, settings):
    old, rotation, n = encryption.current_key(settings), asyncio.create_task(rotate(settings)), 0
    while not rotation.done():
        await filled.write(flows.set_value, "shop", "k0", [SECRET, n := n + 1])
        assert await filled.read(flows.get_value, "shop", "k0") == [SECRET, n]
    await rotation
    await filled.write(secrets.save, "LATER", "later")
    assert await filled.read(opened_by, old) == []


@pytest.mark.both_engines
async def test_a_row_that_changes_after_it_was_read_is_not_overwritten(filled, settings):
    old, new = encryption.current_key(settings), Cipher("new", a_key().get_secret_value())
    found = next(one for one in reencryption.everywhere() if one.table.name == "secrets")
    changes, _ = await filled.read(found.next_changes, None, old, new)
    await filled.write(secrets.save, "TOKEN", "newer")
    assert await filled.write(found.apply, changes) == 0
    assert await filled.read(secrets.resolve, ["TOKEN"]) == {"TOKEN": "newer"}


async def test_a_file_that_only_looks_encrypted_is_left_alone(filled, settings):
    await files.save(filled, content := encryption.current_key(settings).encrypt(b"mine"), "b", "text/plain")
    await rotate(settings)
    in_clear = select(file_chunks.c.data).where(~file_chunks.c.is_encrypted)
    assert await filled.read(lambda connection: connection.scalar(in_clear)) == content


async def test_a_table_that_is_added_later_is_covered(filled, settings):
    later = Table("later", metadata, Column("id", Text, primary_key=True), Column("text", KeptText))
    later.append_column(Column("error", FailureJson))
    try:
        await filled.write(later.create)
        await filled.write(lambda connection: connection.execute(later.insert(), {"id": "a", "text": SECRET}))
        await rotate(settings)
        assert "later" in await filled.read(opened_by, encryption.current_key(settings))
        assert sum(one.table.name == "later" for one in reencryption.everywhere()) == 2
    finally:
        metadata.remove(later)


def test_no_column_of_bytes_or_ciphertexts_is_overlooked():
    covered = {(one.table.name, one.value.name) for one in reencryption.everywhere()}
    columns = (column for table in metadata.sorted_tables for column in table.c)
    suspects = (one for one in columns if isinstance(one.type, LargeBinary) or "cipher" in one.name)
    assert {(one.table.name, one.name) for one in suspects} - covered == {("deployments", "input")}


async def test_a_rotation_that_was_cut_short_goes_on_with_the_same_key(filled, settings, monkeypatch):
    old = encryption.current_key(settings)
    await cut_short(settings, monkeypatch)
    new = encryption.new_key(settings)
    async with opened(settings) as client:
        await client.secrets.check_key()
    done = await rotate(settings)
    assert encryption.current_key(settings).fingerprint == new.fingerprint
    assert encryption.read_key_file(settings.home / done.old_key_file).fingerprint == old.fingerprint


async def test_values_under_a_third_key_are_counted(filled, settings):
    async with opened(settings, encryption_key=a_key()) as client:
        await client.secrets.set("OTHER", "other")
    assert (await rotate(settings)).unreadable == 1


async def test_keys_in_variables(filled, settings, monkeypatch):
    old, new = SecretStr((settings.home / "encryption.key").read_text()), a_key()
    stale = await Database.open(settings.model_copy(update={"encryption_key": old}))
    for keys, refusal in (
        ((old, None), "SUREFOOT_NEW_ENCRYPTION_KEY"),
        ((old, old), "the same key"),
        ((a_key(), new), "does not match"),
    ):
        with pytest.raises(surefoot.BadInputError, match=refusal):
            await rotate(settings, encryption_key=keys[0], new_encryption_key=keys[1])
    await cut_short(settings, monkeypatch, encryption_key=old, new_encryption_key=new)
    with pytest.raises(surefoot.BadInputError, match="another new key"):
        await rotate(settings, encryption_key=old, new_encryption_key=a_key())
    with pytest.raises(surefoot.BadInputError, match="has replaced"):
        await stale.write(lambda _: sealing.encrypt(b"late"))
    await stale.close()
    for key, refusal in ((old, "has replaced"), (new, "has not ended")):
        async with opened(settings, encryption_key=key) as client:
            with pytest.raises(surefoot.BadInputError, match=refusal):
                await client.secrets.check_key()
    await rotate(settings, encryption_key=old, new_encryption_key=new)
    async with opened(settings, encryption_key=new) as client:
        await client.secrets.check_key()
        assert await client.values.get("shop", "k0") == SECRET
    with pytest.raises(surefoot.BadInputError, match="replaced before"):
        await rotate(settings, encryption_key=new, new_encryption_key=old)

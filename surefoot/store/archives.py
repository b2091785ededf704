"""A backup's **archive**: a zip file with a manifest, and some files of a home under their own names."""

import contextlib
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.store import migrations
from surefoot.store.encryption import KEY_FILE, NEW_KEY_FILE, sync
from surefoot.store.home import DATABASE, TEMPORAL

FORMAT = 1
DATABASES = (f"{TEMPORAL}/temporal.db", DATABASE)
KEYS = (KEY_FILE, NEW_KEY_FILE)
_MANIFEST = "surefoot-backup.json"


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned, rename="camel"):
    schema: str
    created_at: float
    files: list[str]


def write(home: Path, file: Path, now: float, *, with_key: bool) -> Manifest:
    """Each database is copied as of one moment, beside the file, while others go on writing to it."""
    names = [name for name in (*DATABASES, *(KEYS if with_key else ())) if (home / name).exists()]
    file.touch(mode=0o600)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in names:
            if name in KEYS:
                archive.writestr(name, (home / name).read_bytes())
                continue
            with _opened(home / name) as source, _opened(copy := file.with_name("copy.db"), "rwc") as target:
                source.backup(target)
                _require_sound(target, home / name)
                if name == DATABASE:
                    (schema,) = target.execute("SELECT version_num FROM alembic_version").fetchone()
            archive.write(copy, name)
            copy.unlink()
        archive.writestr(_MANIFEST, msgspec.json.encode(manifest := Manifest(FORMAT, schema, now, names)))
    sync(file)
    return manifest


def is_archive(file: Path) -> bool:
    return zipfile.is_zipfile(file)


def unpack(file: Path, folder: Path) -> Manifest:
    """Only the files that it knows are taken, so no name in the archive decides where something is written."""
    with _reading(file) as archive:
        manifest = _manifest_of(archive, file)
        for name in (one for one in (*DATABASES, *KEYS) if one == DATABASE or one in manifest.files):
            (target := folder / name).parent.mkdir(exist_ok=True)
            target.touch(mode=0o600)
            with archive.open(name) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)  # which checks its CRC
            if name in DATABASES:
                with _opened(target) as database:
                    _require_sound(database, file)
    return manifest


def _manifest_of(archive: zipfile.ZipFile, file: Path) -> Manifest:
    if _MANIFEST not in archive.namelist():
        raise BadInputError(f"{file} was not made by `surefoot backup`")
    text = archive.read(_MANIFEST)
    is_newer = msgspec.json.decode(text, type=_Versioned).format > FORMAT
    if is_newer or (manifest := msgspec.json.decode(text, type=Manifest)).schema > migrations.HEAD:
        raise RefusedError(f"{file} was made by a newer Surefoot. Restore it with that version")
    return manifest


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[zipfile.ZipFile]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError, sqlite3.DatabaseError)
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (*damage, msgspec.DecodeError) as error:
        raise BadInputError(f"{file} is damaged, or is not a backup: {error}") from None


def _opened(file: Path, mode: str = "rw") -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode={mode}", uri=True, timeout=30))


def _require_sound(database: sqlite3.Connection, source: Path) -> None:
    if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise BadInputError(f"{source} is damaged: {verdict}")

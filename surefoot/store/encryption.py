"""The encryption key, which the database never holds, and the new key that replaces it in a rotation."""

import base64
import contextlib
import hmac
import os
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy.exc import DontWrapMixin

from surefoot.exceptions import BadInputError
from surefoot.settings import Settings

KEY_FILE, NEW_KEY_FILE, OLD_KEY_FILE = "encryption.key", "encryption.key.new", "encryption.key.old-"


class EncryptionKeyError(DontWrapMixin, BadInputError):
    """The key is malformed, or is not the one that something was stored with."""


class Cipher:
    """One key. `source` names its variable or file. Raises EncryptionKeyError."""

    def __init__(self, source: str, text: str) -> None:
        self.source = source
        try:
            key = base64.b64decode(text.strip().replace("-", "+").replace("_", "/"), validate=True)
            self._fernet = Fernet(base64.urlsafe_b64encode(key))
        except ValueError:
            message = f"{source}: a key is 32 bytes in base64, as from `openssl rand -base64 32`"
            raise EncryptionKeyError(message) from None
        self.fingerprint = hmac.digest(key, b"fingerprint", "sha256").hex()

    def encrypt(self, data: bytes) -> bytes:
        return self._fernet.encrypt(data)

    def decrypt(self, ciphertext: bytes | str) -> bytes | None:
        """Returns None if it was encrypted with another key."""
        try:
            return self._fernet.decrypt(ciphertext)
        except InvalidToken:
            return None


def replaced_key(key: Cipher) -> EncryptionKeyError:
    return EncryptionKeyError(
        f"{key.source}: `surefoot secrets rotate-key` has replaced this encryption key. Give this process the new one, "
        f"in SUREFOOT_NEW_ENCRYPTION_KEY or as {NEW_KEY_FILE} in its home folder"
    )


def current_key(settings: Settings) -> Cipher:
    """Creates a key in the home folder if none is set."""
    if settings.encryption_key:
        return Cipher("SUREFOOT_ENCRYPTION_KEY", settings.encryption_key.get_secret_value())
    create_key_file(file := settings.folder() / KEY_FILE)
    return read_key_file(file)


def new_key(settings: Settings) -> Cipher | None:
    if settings.new_encryption_key:
        return Cipher("SUREFOOT_NEW_ENCRYPTION_KEY", settings.new_encryption_key.get_secret_value())
    with contextlib.suppress(FileNotFoundError):
        return None if settings.encryption_key else read_key_file(settings.home / NEW_KEY_FILE)
    return None


def read_key_file(file: Path) -> Cipher:
    return Cipher(str(file), file.read_text(errors="replace"))


def create_key_file(file: Path, key: bytes | None = None) -> None:
    """Does nothing if the file exists. Without `key`, it makes one up."""
    if file.exists():
        return
    # Linking is atomic: if two processes race, one key wins and neither reads half of it.
    with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft, contextlib.suppress(FileExistsError):
        draft.write(key or Fernet.generate_key())
        os.fsync(draft.fileno())
        os.link(draft.name, file)
    sync(file.parent)


def sync(path: Path) -> None:
    """Makes a file, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

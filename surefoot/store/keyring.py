"""The encryption key and all the secrets that this process knows, whichever flow uses them."""

import os
import threading
import time
from collections.abc import Iterable

from cachetools import LRUCache

from surefoot.flow.masking import Mask, is_distinctive
from surefoot.settings import SECRET_PREFIX, Settings
from surefoot.store.encryption import Cipher, EncryptionKeyError, current_key, new_key, replaced_key

_FRESH_SECONDS = 1
_MAX_LEARNED = 256


class Keyring:
    def __init__(self, settings: Settings) -> None:
        self.secrets: frozenset[str] = frozenset()  # the values from environment variables and from the store
        self.distinctive: frozenset[str] = frozenset()  # those known or learned that are safe to search all data for
        self._settings, self._lock = settings, threading.Lock()
        self._learned: LRUCache[str, None] = LRUCache(_MAX_LEARNED)
        self._decrypted: dict[str, str] = {}
        self._fresh_until = 0.0
        self._cipher: Cipher | None = None
        self.keys: dict[str, Cipher] = {}  # all that this process has had, by fingerprint

    @property
    def cipher(self) -> Cipher:
        """The key to encrypt with."""
        self._cipher = self._cipher or self.load_keys()[0]
        return self._cipher

    def load_keys(self) -> list[Cipher]:
        """The key, and any new one. A rotation renames the new one's file, so that is read first."""
        new = new_key(self._settings)
        keys = [current_key(self._settings), *filter(None, [new])]
        self.keys = self.keys | {key.fingerprint: key for key in keys}
        return keys

    def decrypt(self, ciphertext: bytes | str) -> bytes | None:
        """Returns None if it was encrypted with another key."""
        for keys in (self.keys.values, self.load_keys):  # a rotation may have begun since they were loaded
            for key in keys():
                if (data := key.decrypt(ciphertext)) is not None:
                    return data
        return None

    def switch_to(self, fingerprint: str) -> None:
        own = self.load_keys()[0]
        if fingerprint not in self.keys:
            raise replaced_key(own)
        self._cipher = self.keys[fingerprint]

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self._fresh_until

    @property
    def mask(self) -> Mask:
        return Mask.of(self.distinctive)

    def expire(self) -> None:
        self._fresh_until = 0

    def refresh(self, stored: Iterable[str]) -> None:
        """Reloads the secrets from the environment and from `stored`, the ciphertexts in the database."""
        decrypted = {one: self._decrypted.get(one) or self._decrypt(one) for one in stored}
        variables = (os.environ.get(name, "") for name in os.environ if name.startswith(SECRET_PREFIX))
        with self._lock:
            self._decrypted = decrypted
            self.secrets = frozenset(filter(_is_text, (*variables, *decrypted.values())))
            self._update()
            self._fresh_until = time.monotonic() + _FRESH_SECONDS

    def learn(self, secrets: Iterable[str]) -> None:
        """Remembers secrets found in stored data. They may have been replaced since, or belong to another worker."""
        if new := [secret for secret in secrets if is_distinctive(secret) and secret not in self.distinctive]:
            with self._lock:
                self._learned.update(dict.fromkeys(new))
                self._update()

    def _update(self) -> None:
        self.distinctive = frozenset([*filter(is_distinctive, self.secrets), *self._learned])

    def _decrypt(self, ciphertext: str) -> str:
        """A wrong key is reported by whatever needs the secret."""
        try:
            return (self.decrypt(ciphertext) or b"").decode()
        except EncryptionKeyError:
            return ""


def _is_text(value: str) -> bool:
    """A variable that is not UTF-8 cannot be in any data."""
    return value != "" and value.encode(errors="replace").decode() == value

"""Protects secrets in data. A value that holds one is **sealed** when it is stored, and masked when it is shown.

A sealed value is encrypted together with the secrets that were found in it. Whoever opens it can then mask it, even
without the worker's variables, and what the same transaction stores is sealed for those secrets too.
"""

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from enum import Enum, auto

from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.masking import (
    Mask,
    find_secrets,
    has_url_credentials,
    is_distinctive,
    mask_cut_secrets,
    mask_url_credentials,
    secret_addresses,
)
from surefoot.flow.values import Json
from surefoot.store.encryption import Cipher, EncryptionKeyError
from surefoot.store.keyring import Keyring

HIDDEN = "hidden"  # the only key of what is shown in place of JSON that cannot be decrypted
MARK = b"\x01"  # no JSON starts with it
_WRONG_KEY = "This holds a secret, and was stored with another encryption key"


class Content(Enum):
    """What a column holds. A short secret such as `admin` or `1001` cannot be told from data that only equals it."""

    RUN_DATA = auto()  # short secrets count too, if the run's own flow uses them
    KEPT_DATA = auto()  # records, values and retry data, which outlast their run
    DIAGNOSTICS = auto()  # masked before it is stored, since it is only ever shown


class Sealer:
    """Seals and opens the values of one transaction."""

    def __init__(self, keyring: Keyring, *, is_showing: bool) -> None:
        self.keyring, self._is_showing = keyring, is_showing
        self.secrets: set[str] = set()  # those given to `watch_for`, and those found in opened values
        self.cipher: Cipher | None = None  # the key that it has encrypted with
        self.seals_everything = False

    def encrypt(self, data: bytes) -> bytes:
        self.cipher = self.cipher or self.keyring.cipher
        return self.cipher.encrypt(data)

    def find(self, data: bytes, content: Content) -> list[str]:
        known = self.keyring.distinctive
        if self.secrets <= known:
            return find_secrets(data, known)
        own = frozenset(one for one in self.secrets - known if content is Content.RUN_DATA or is_distinctive(one))
        return [*find_secrets(data, known), *find_secrets(data, own)]

    def seal(self, data: bytes, content: Content) -> bytes:
        if not ((secrets := self.find(data, content)) or data.startswith(MARK) or self.seals_everything):
            return data
        return MARK + self.encrypt(b"%b\n%b" % (values.dump(secrets), data))

    def open(self, stored: bytes, content: Content, *, is_json: bool = True) -> bytes:
        data, secrets = stored, []
        if stored.startswith(MARK):
            if (plain := self.keyring.decrypt(stored[1:])) is None:
                if not self._is_showing:
                    raise EncryptionKeyError("Data that holds a secret was stored with another encryption key")
                return values.dump({HIDDEN: _WRONG_KEY}) if is_json else _WRONG_KEY.encode()
            listed, _, data = plain.partition(b"\n")
            self.secrets.update(secrets := values.load(listed))
            self.keyring.learn(() if self._is_showing else secrets)
        return self._masked(data, secrets, content, is_json=is_json) if self._is_showing else data

    def _masked(self, data: bytes, secrets: list[str], content: Content, *, is_json: bool) -> bytes:
        secrets = [*secrets, *find_secrets(data, self.keyring.distinctive)]
        has_urls = has_url_credentials(data.decode())
        if not (secrets or has_urls):
            return data
        shown = Mask.of(secrets).apply(values.load(data) if is_json else data.decode())
        shown = mask_url_credentials(shown, if_unsure=content is Content.DIAGNOSTICS) if has_urls else shown
        return values.dump(shown) if is_json else str(shown).encode()


current: ContextVar[Sealer] = ContextVar("sealer")


@contextlib.contextmanager
def sealing_with(keyring: Keyring, *, is_showing: bool) -> Iterator[Sealer]:
    token = current.set(sealer := Sealer(keyring, is_showing=is_showing))
    try:
        yield sealer
    except StepError as error:  # the message may quote data, and will be stored in Temporal's history
        error.message = conceal_message(error.message, Mask.of(sealer.secrets), keyring)
        raise
    finally:
        current.reset(token)


@contextlib.contextmanager
def everything() -> Iterator[None]:
    """Seals all that the current transaction stores meanwhile, whether or not a secret is found in it."""
    (sealer := current.get()).seals_everything = True
    try:
        yield
    finally:
        sealer.seals_everything = False


def conceal(value: Json, own: Mask, keyring: Keyring) -> Json:
    """Masks a value that is about to be logged."""
    return mask_url_credentials(Mask.of([*own.secrets, *keyring.distinctive]).apply(value), if_unsure=True)


def conceal_message(message: str, own: Mask, keyring: Keyring) -> str:
    masked = Mask.of(secret_addresses(own.secrets)).apply(conceal(message, own, keyring))
    return mask_cut_secrets(masked, [*own.secrets, *keyring.distinctive])


def watch_for(secrets: Iterable[str]) -> None:
    """Makes the current transaction also seal any value that holds one of these secrets."""
    current.get().secrets.update(secrets)


def secrets_met() -> frozenset[str]:
    return frozenset(current.get().secrets)


def holds_secret(kept_data: bytes) -> bool:
    return bool(current.get().find(kept_data, Content.KEPT_DATA))


def encrypt(data: bytes) -> bytes:
    """For data that is never shown. Its column must be marked as `encrypted`."""
    return current.get().encrypt(data)


def decrypt(stored: bytes) -> bytes:
    if (data := current.get().keyring.decrypt(stored)) is None:
        raise EncryptionKeyError("Data that holds a secret was stored with another encryption key")
    return data


def as_shown(kept_data: Json) -> Json:
    secrets = current.get().find(values.dump(kept_data), Content.KEPT_DATA)
    return mask_url_credentials(Mask.of(secrets).apply(kept_data), if_unsure=False)

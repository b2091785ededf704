"""Takes the secrets, and the credentials that a run was handed, out of what it recorded."""

import contextlib
import re

from surefoot.drill.fixtures import parse_or_none, placeholder
from surefoot.drill.recorder import Tape
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import has_expression
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.masking import MASK, Mask
from surefoot.flow.steps.connection import is_absolute
from surefoot.flow.values import Json

_CREDENTIAL_KEY = re.compile(r"(access|refresh|id)_?token|client_?secret", re.IGNORECASE)
_LOGIN_KEYS = ("headers", "bearer", "password", "client_secret", "refresh_token", "private_key", "passphrase")


class Concealer:
    def __init__(self, loaded: LoadedFlow, tape: Tape) -> None:
        self._mask = mask = Mask(tape.secrets)
        addresses = {value.strip().rstrip("/"): name for name, value in tape.secrets.items() if is_absolute(value)}
        self._addresses = dict(sorted(addresses.items(), key=lambda pair: len(pair[0]), reverse=True))
        for template in loaded.graph.secret_derivations:
            with contextlib.suppress(StepError):
                for piece in template.pieces({"secrets": tape.secrets}):
                    mask.learn(piece.value if piece.secret else None)
        for heard in tape.heard:
            mask.learn(heard.call.headers.get("authorization", "").rpartition(" ")[2])
            for body in (heard.call.body, parse_or_none(heard.content) or _form(heard.content)):
                for path, value in values.leaves(body):
                    if path and _CREDENTIAL_KEY.fullmatch(str(path[-1])):
                        mask.learn(value)

    def masked(self, value: Json) -> Json:
        return self._mask.apply(value)

    def reply(self, value: Json) -> Json:
        """A secret address keeps its name, so that a link to it can still be followed."""
        if isinstance(value, dict):
            return {self.masked(key): self.reply(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self.reply, value))
        for address, name in self._addresses.items() if isinstance(value, str) else ():
            if address in value:
                return placeholder(name).join(map(self.reply, value.split(address)))
        return self.masked(value)

    def path(self, origin: str, path: str) -> str:
        """Less the part of it that is in a secret address."""
        url = origin + path
        return str(self.masked(next((url[len(one) :] for one in self._addresses if url.startswith(f"{one}/")), path)))

    def is_secret(self, url: str) -> bool:
        return any(address.partition("?")[0].rstrip("/") == url.rstrip("/") for address in self._addresses)


def _form(content: bytes) -> Json:
    """Some token endpoints answer with a form."""
    return dict(re.findall(r"(\w+)=([^&\s]+)", content[:65_536].decode(errors="replace")))


def without_logins(written: Json, *, is_login: bool = False) -> Json:
    """A shared connection, whose credentials may have been written in clear."""
    if isinstance(written, dict):
        return {key: without_logins(inner, is_login=is_login or key in _LOGIN_KEYS) for key, inner in written.items()}
    if is_login and written is not None and not has_expression(written):
        return MASK
    return re.sub(r"://[^/?#@]*@", "://", written) if isinstance(written, str) else written

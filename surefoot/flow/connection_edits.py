"""Shows a connection without the credentials that are written in it, and puts those back after an edit."""

import re
from collections.abc import Iterator

from surefoot.exceptions import BadInputError
from surefoot.flow.masking import MASK, Mask, named_credentials, with_parts
from surefoot.flow.steps.connection import SECRET_KEYS
from surefoot.flow.values import Json, KeyPath, as_text, format_path, leaves

_SECRET_KEYS = (*SECRET_KEYS, "basic.username")  # some APIs take their key as the user's name
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
# An expression with a quoted text may have the credential in that.
_ONLY_REFERENCES = re.compile(r"(?i)((bearer|basic|token) )?(\{\{[^'\"{}]*\}\}|[\s:])*")
_URL_PART = re.compile(r"(://)(.*)(?=@)|([?&][\w.-]+=)((?:\{\{.*?\}\}|[^&#])*)", re.DOTALL)
_ADDRESS_KEYS = ("base_url", "proxy", "endpoint_url", "auth.oauth2.token_url", "auth.login.url")
_SERVER_KEYS = ("type", "url", "host", "port", "bucket")
_ORIGIN = re.compile(r"(?i)(https?://)(?:[^/?#{\\]*@)?([\w.:\[\]-]+)(?:[/?#]|$)|/(?!/)")


def concealed(written: Json, secrets: Mask, at: KeyPath = ()) -> Json:
    if isinstance(written, dict):
        return {key: concealed(inner, secrets, (*at, key)) for key, inner in written.items()}
    if isinstance(written, list):
        return [concealed(inner, secrets, (*at, index)) for index, inner in enumerate(written)]
    if _is_in_clear(written, at):
        return MASK
    if isinstance(written, str) and _may_be_url(written):
        written = _URL_PART.sub(lambda part: _label(part) + MASK if _is_credential(part) else part[0], written)
    return secrets.apply(written)


def in_clear(written: Json) -> Iterator[str]:
    """The credentials that `concealed` hides."""
    for at, leaf in leaves(written):
        if _is_in_clear(leaf, at):
            yield from with_parts([as_text(leaf)])
        elif isinstance(leaf, str) and _may_be_url(leaf):
            yield from (_credential_in(part) for part in _URL_PART.finditer(leaf) if _is_credential(part))


def restored(edited: Json, written: Json, secrets: Mask, at: KeyPath = ()) -> Json:
    """Whatever was left as it was shown stays as it was. Raises BadInputError rather than store a `***`."""
    if isinstance(edited, dict):
        before = written if isinstance(written, dict) else {}
        return {key: restored(inner, before.get(key), secrets, (*at, key)) for key, inner in edited.items()}
    if isinstance(edited, list):
        # Once an item has been added or removed, its place no longer tells which hidden one a `***` is.
        items = written if isinstance(written, list) and len(written) == len(edited) else [None] * len(edited)
        return [restored(inner, items[index], secrets, (*at, index)) for index, inner in enumerate(edited)]
    if not (isinstance(edited, str) and MASK in edited):
        return edited
    if edited == concealed(written, secrets, at):
        return written
    parts = {_label(part): part[0] for part in _URL_PART.finditer(written)} if isinstance(written, str) else {}
    whole = _URL_PART.sub(lambda one: parts.get(_label(one), one[0]) if _value(one) == MASK else one[0], edited)
    if MASK in whole:
        raise BadInputError(f"`{format_path(at)}` has {MASK} in place of a credential. Write it out, or use a secret")
    return whole


def require_same_server(edited: Json, whole: Json, written: Json) -> None:
    """A credential that its editor cannot see must not go to another server. `whole` is `edited`, restored."""
    hidden = [format_path(at) for at, leaf in leaves(edited) if isinstance(leaf, str) and MASK in leaf]
    now, before = _server_of(whole), _server_of(written)
    if hidden and (moved := [key for key in now | before if now.get(key) != before.get(key)]):
        raise BadInputError(
            f"`{moved[0]}` has changed, and a hidden credential is not sent to another server. "
            f"Replace the {MASK} in {', '.join(f'`{key}`' for key in hidden)} with the credential, or with a secret"
        )


def _server_of(written: Json) -> dict[str, str]:
    """What decides where credentials go. An address that has an expression in its origin counts whole."""
    found = {}
    for at, leaf in leaves(written):
        key, text = ".".join(map(str, at)), as_text(leaf)
        if key in _ADDRESS_KEYS:
            found[key] = f"{origin[1]}{origin[2]}" if (origin := _ORIGIN.match(text)) else text
        elif key in _SERVER_KEYS:
            found[key] = re.sub(r"(?<=://)[^?]*@", "", text)
    return {"type": "http"} | found


def _is_in_clear(leaf: Json, at: KeyPath) -> bool:
    if leaf is None or isinstance(leaf, bool | dict | list) or not at or str(at[-1]).lower() in _PLAIN_HEADERS:
        return False
    path = f".{'.'.join(map(str, at))}."
    is_secret = any(f".{key}." in path for key in _SECRET_KEYS) or named_credentials({at[-1]: "-"})
    return bool(is_secret) and not _ONLY_REFERENCES.fullmatch(as_text(leaf))


def _may_be_url(text: str) -> bool:
    return "://" in text or "?" in text


def _label(part: re.Match[str]) -> str:
    return part[1] or part[3]


def _value(part: re.Match[str]) -> str:
    return part[0].removeprefix(_label(part))


def _credential_in(part: re.Match[str]) -> str:
    return (part[1] and _value(part).partition(":")[2]) or _value(part)


def _is_credential(part: re.Match[str]) -> bool:
    is_named_so = part[1] or named_credentials({part[3].strip("?&="): "-"})
    return bool(is_named_so) and not _ONLY_REFERENCES.fullmatch(_credential_in(part))

"""Reads an email's senders and recipients. Only what the flow's author wrote can separate one from the next."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import idna

from surefoot.flow.expressions import Piece
from surefoot.flow.values import Json, dump_text, kind_of

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\-\u00a1-\U0010ffff]+"
_LOCAL_PART = re.compile(rf"{_ATOM}(\.{_ATOM})*")
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)
_NAMED = re.compile(r"(?s)(.*)<([^<>]*)>\s*")
_WRITTEN_ENTRY = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^,;])+')
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_ADDRESS_BYTES = 254
_HIDDEN = "_"  # stands for each character of a value while the author's punctuation is looked for


class Mailbox(NamedTuple):
    name: str
    address: str  # its domain is in ASCII

    def __str__(self) -> str:
        return f"{self.name} <{self.address}>" if self.name else self.address


def one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def of_text(pieces: Sequence[Piece]) -> list[Mailbox]:
    """For text such as `{{ name }} <{{ email }}>, ops@example.com`. Raises ValueError."""
    texts = [piece.text() for piece in pieces]
    text = "".join(texts)
    written = "".join(own if piece.literal else _HIDDEN * len(own) for piece, own in zip(pieces, texts, strict=True))
    found = []
    for entry in _WRITTEN_ENTRY.finditer(written):
        if named := _NAMED.fullmatch(written, *entry.span()):
            name, address = (text[slice(*named.span(part))] for part in (1, 2))
            found.append(_mailbox(_unquoted(name) if named[1].strip().startswith('"') else name, address))
        elif (own := text[slice(*entry.span())]).strip():
            found.append(_of_one(own))
    return found


def of_value(value: Json) -> list[Mailbox]:
    """For null, one mailbox, or a list of them. Raises ValueError."""
    if value is None or value == "":
        return []
    return [_of_one(one) for one in (value if isinstance(value, list) else [value])]


def addresses(mailboxes: Iterable[Mailbox]) -> list[str]:
    """Each address once. Only a domain's letter case is sure not to matter."""
    return list(dict.fromkeys(mailbox.address for mailbox in mailboxes))


def _of_one(value: Json) -> Mailbox:
    if not isinstance(value, str):
        raise ValueError(f"an address must be text, not {kind_of(value)}")
    if not (named := _NAMED.fullmatch(value)):
        return _mailbox("", value)
    name = _unquoted(named[1])
    is_bare = name == named[1].strip() and name != named[2]
    if is_bare and re.search(r"\S@\S", name):  # or the first of several addresses would pass for a name
        raise ValueError(f"{_shown(value)} is not one email address")
    return _mailbox(name, named[2])


def _unquoted(name: str) -> str:
    quoted = re.fullmatch(r'(?s)"((?:[^"\\]|\\.)*)"', name.strip())
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else name.strip()


def _mailbox(name: str, given: str) -> Mailbox:
    local_part, _, domain = given.strip().rpartition("@")
    try:
        domain = idna.encode(domain, uts46=True).decode() if not domain.isascii() else domain.lower()
    except UnicodeError:
        domain = ""
    address = f"{local_part}@{domain}"
    is_plain = address.isprintable() and len(address.encode()) <= _ADDRESS_BYTES and "=?" not in address
    if not (is_plain and _LOCAL_PART.fullmatch(local_part) and _DOMAIN.fullmatch(domain)):
        raise ValueError(f"{_shown(given)} is not one email address")
    return Mailbox(one_line(name), address)


def _shown(text: str) -> str:
    return dump_text(text.encode(errors="replace").decode())

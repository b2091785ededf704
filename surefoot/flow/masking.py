"""Finds secrets in data, in any common encoding, and replaces them with `***` for display."""

import base64
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self
from urllib.parse import quote, unquote

from surefoot.flow.values import Json, as_text, digest, dump_text, leaves

MASK = "***"
_DISTINCTIVE = 8  # a shorter value derived from a secret would match by chance
_WHOLE_WORD = 4  # anything shorter would match inside most words
_MOST_DERIVED = 256  # an export may compute a new signature for each record
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_CONTROLS = {"\n": "n", "\r": "r", "\t": "t"}
_CREDENTIAL_NAME = re.compile(
    r"((access|refresh|\bid|auth|session|api|bearer|security|[cx]srf)[_-]?token"
    r"|(api|app|access|secret|private|subscription)[_-]?key|secret|password|jwt|authorization"
    r"|^(?!.*(page|next|continuation))(x|private)-.*(token|auth|session))$",
    re.IGNORECASE,
)
_MAYBE_CREDENTIAL = re.compile(r"key|token|auth|pass(wd)?|pwd|appid|sig|(x-\w+-)?(signature|credential)", re.I)
_HEADER_PART = re.compile(r'(?<=[ ="])[^\s;,"=]+=*(?=[\s;,"]|$)')
_USER_PART = re.compile(r"://([^\s/?#\"'<>]+)@")
_QUERY_PAIR = re.compile(r"([?&](?:amp;)?([\w.-]{1,64})=)([^\s&#\"'<>`]+)")


class Mask:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = {name: value for name, value in secrets.items() if value}
        self._texts = list(self._secrets.values())
        self._derived: dict[str, None] = {}

    @classmethod
    def of(cls, secrets: Iterable[str]) -> Self:
        mask = cls({})
        mask._texts = list(dict.fromkeys(secrets))
        return mask

    @property
    def secrets(self) -> list[str]:
        return [*self._texts, *list(self._derived)]

    def add(self, *secrets: str) -> None:
        """Also masks credentials that have no name, such as tokens."""
        self._texts += [str(secret) for secret in secrets if secret and secret not in self._texts]

    def learn(self, derived: Json) -> None:
        """Also masks something that was computed from a secret."""
        if isinstance(derived, str) and is_distinctive(derived) and derived not in self._texts:
            self._derived[str(derived)] = self._derived.pop(derived, None)
            if len(self._derived) > _MOST_DERIVED:
                self._derived.pop(next(iter(self._derived)), None)

    def apply(self, value: Json) -> Json:
        if not self.secrets:
            return value
        whole = value if isinstance(value, str) else dump_text(value)
        # Longest first, so that a secret that contains another is masked whole.
        texts = sorted(self.secrets, key=len, reverse=True)
        patterns = [pattern for text in texts for anchor, pattern in _patterns(text) if anchor in whole]
        return _map_leaves(value, lambda leaf: _replace(leaf, patterns)) if patterns else value

    def reveal(self, text: str) -> str:
        """Restores the secrets in a next-page link that schema 0004 stored with placeholders."""
        for token, form in self._tokens():
            text = text.replace(token, form)
        return text

    def _tokens(self) -> Iterator[tuple[str, str]]:
        for number, (_, value) in enumerate(sorted(self._secrets.items())):
            forms = dict.fromkeys([value, quote(value, safe=""), quote(value), *_base64_forms(value)])
            yield from ((chr(0xF0000 + 32 * number + index), form) for index, form in enumerate(forms))


def is_distinctive(secret: str) -> bool:
    """Whether the secret is long enough that data is unlikely to contain it by chance."""
    return len(secret) >= _DISTINCTIVE


def find_secrets(data: bytes, secrets: frozenset[str]) -> list[str]:
    """Returns the secrets that occur in text or JSON. If none does, this takes one pass however many there are."""
    if not (secrets and _any_anchor(secrets).search(data)):
        return []
    text = data.decode(errors="replace")
    return [
        one for one in secrets if any(anchor in text and pattern.search(text) for anchor, pattern in _patterns(one))
    ]


@functools.lru_cache(maxsize=64)
def _any_anchor(secrets: frozenset[str]) -> Any:
    import re2

    options = re2.Options()
    options.max_mem = 1 << 28  # a private key's anchors are long
    return re2.compile("|".join({anchor[:16] for one in secrets for anchor, _ in _patterns(one)}).encode(), options)


def is_credential(name: str | int) -> bool:
    """Judges by the name of a field, parameter or header. A bare `token` or `key` often names a page or record."""
    return _CREDENTIAL_NAME.search(str(name)) is not None


@functools.lru_cache(maxsize=1024)
def _may_be_credential(name: str) -> bool:
    return is_credential(name) or _MAYBE_CREDENTIAL.fullmatch(name) is not None


def named_credentials(fields: Json) -> list[str]:
    """Returns the values among a login request's fields, and in its URL, whose names suggest a credential."""
    found: list[str] = []
    for path, value in leaves(fields):
        if path and value and not isinstance(value, bool) and _may_be_credential(str(path[-1])):
            found.append(as_text(value))
        elif isinstance(value, str):
            found += url_credentials(value, if_unsure=True)
    return found


def with_parts(credentials: Iterable[str]) -> list[str]:
    """Adds the `abc` of a header's value such as `Token abc` or `sid=abc; lang=en`, as a reply may echo it alone."""
    return [part for one in credentials for part in (one, *filter(is_distinctive, _HEADER_PART.findall(one)))]


def has_url_credentials(text: str) -> bool:
    return bool(_USER_PART.search(text)) or any(_may_be_credential(pair[2]) for pair in _QUERY_PAIR.finditer(text))


def mask_url_credentials(value: Json, *, if_unsure: bool) -> Json:
    """Masks the user part of each URL in the value, and query values whose names mark them as credentials.

    Names such as `key` and `sig` count only with `if_unsure`: they may belong to a record, or to a link to pass on.
    """
    is_hidden = _may_be_credential if if_unsure else is_credential

    def mask_pair(pair: re.Match[str]) -> str:
        return pair[1] + MASK if is_hidden(pair[2]) else pair[0]

    def mask_text(leaf: Json) -> Json:
        return _QUERY_PAIR.sub(mask_pair, _USER_PART.sub(f"://{MASK}@", leaf)) if isinstance(leaf, str) else leaf

    return _map_leaves(value, mask_text)


def url_credentials(url: str, *, if_unsure: bool) -> Iterator[str]:
    for login in map(unquote, _USER_PART.findall(url)[:1]):
        yield login.partition(":")[2] or login
    for _, name, value in _QUERY_PAIR.findall(url):
        if (_may_be_credential if if_unsure else is_credential)(name):
            yield unquote(value)


def mask_cut_secrets(message: str, secrets: Iterable[str]) -> str:
    """Masks the start of a secret that was cut off with `…` when a message shortened a long value."""
    *cut, rest = message.split("…")
    for secret in secrets if cut else ():
        for number, part in enumerate(cut):
            starts = (at for at in range(max(len(part) - len(secret), 0), len(part) - _WHOLE_WORD + 1))
            start = next((at for at in starts if secret.startswith(part[at:])), None)
            cut[number] = part if start is None else part[:start] + MASK
    return "…".join([*cut, rest])


def secret_addresses(secrets: Iterable[str]) -> Iterator[str]:
    """Yields the `host:port` of each secret that is a URL, as an error message or a limiter would show it."""
    for secret in secrets:
        if url := re.match(r"(?i)\s*http(s?)://(?:[^/?#]*@)?\[?([^/?#\s]+?)]?(?::(\d+))?(?:[/?#\s]|$)", secret):
            yield f"{url[2].lower()}:{url[3] or (443 if url[1] else 80)}"


@functools.lru_cache(maxsize=1024)
def conceal_origin(origin: str, secrets: frozenset[str]) -> str:
    """Masks a `scheme://host:port` that reveals a secret, adding a digest so that origins stay distinct."""
    address = origin.partition("://")[2].lower()
    is_in_a_secret = any(one == address for one in secret_addresses(secrets))
    has_a_secret = any(len(part := one.strip().lower()) >= _WHOLE_WORD and part in address for one in secrets)
    return hidden_origin(origin) if is_in_a_secret or has_a_secret else origin


def hidden_origin(origin: str) -> str:
    return f"{MASK}{digest(origin)[:8]}"


def _map_leaves(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, dict):
        return {change(key): _map_leaves(inner, change) for key, inner in value.items()}
    return [_map_leaves(inner, change) for inner in value] if isinstance(value, list) else change(value)


def _replace(value: Json, patterns: list[re.Pattern[str]]) -> Json:
    if isinstance(value, str):
        return functools.reduce(lambda text, pattern: pattern.sub(MASK, text), patterns, value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return MASK if is_number and any(pattern.fullmatch(as_text(value)) for pattern in patterns) else value


@functools.lru_cache(maxsize=1024)
def _patterns(secret: str) -> list[tuple[str, re.Pattern[str]]]:
    """Each pattern comes with an anchor: plain text that is in every match, and much faster to search for.

    An idempotency key digests the masked request, so a new form here could move the keys of released flows.
    """
    forms = [secret, secret.strip() or secret]
    if len(secret) >= _DISTINCTIVE:
        forms += [secret.lower(), secret.upper(), secret.encode().hex(), secret.encode().hex().upper()]
    forms += _url_parts(secret)
    patterns = []
    for form in dict.fromkeys([*forms, *_base64_forms(secret)]):
        pattern = "".join(map(_any_spelling, form))
        if len(form) < _WHOLE_WORD:
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        patterns.append((max(re.split(r"[^A-Za-z0-9]", form), key=len), re.compile(pattern)))
    return patterns


def _url_parts(secret: str) -> list[str]:
    """Returns a secret URL's token and login, since replies echo the token alone and the login is sent as a header."""
    if (url := re.fullmatch(r"\w+://(?:([^/?#]*)@)?[^/?#]*/?(.*)", secret.strip())) is None:
        return []
    login, rest = unquote(url[1] or ""), url[2]
    tokens = [part for part in re.findall(r"[\w-]+", rest) if len(part) >= 16 or re.search(r"\d|[a-z][A-Z]", part)]
    parts = [rest, *tokens, *re.findall(r"=([^&#]+)", rest), login.partition(":")[2] or login, *_base64_forms(login)]
    return [part for part in parts if len(part) >= _DISTINCTIVE]


def _base64_forms(secret: str) -> Iterator[str]:
    """Inside longer text, a secret's base64 depends on its offset, and at both ends on its neighbours."""
    data = secret.encode()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms = [encode(data).decode()]
        forms += [
            encode(bytes(offset) + data).decode()[(0, 2, 3)[offset] : (offset + len(data)) * 4 // 3]
            for offset in range(3)
        ]
        yield from (form for form in forms if len(form) >= _DISTINCTIVE)


def _any_spelling(character: str) -> str:
    """Matches the character itself, or as a URL, JSON, Python or HTML would escape it, once or twice."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be").hex()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        "".join(rf"\\{{1,2}}u{units[start : start + 4]}" for start in range(0, len(units), 4)),
        "".join(rf"\\x{byte:02x}" for byte in character.encode()),
        rf"\\x{ord(character):02x}",
        f"&#0*{ord(character)};",
        f"&#x0*{ord(character):x};",
    ]
    escapes += [f"&{_ENTITIES[character]};"] if character in _ENTITIES else []
    escapes += [rf"\\{{1,2}}{_CONTROLS[character]}"] if character in _CONTROLS else []
    escapes += [r"\+"] if character == " " else []
    escapes += [re.escape(character.encode().decode("latin-1"))] if not character.isascii() else []
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,3}}{re.escape(character)})"

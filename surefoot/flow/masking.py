"""Finds secrets in replies and errors, however they are encoded, and writes `***` in their place."""

import base64
import functools
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from surefoot.flow.values import Json, as_text, dump_text

MASK = "***"
_DISTINCTIVE = 8  # shorter text that only derives from a secret would match by chance
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_CONTROLS = {"\n": "n", "\r": "r", "\t": "t"}


class Mask:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = {name: value for name, value in secrets.items() if value}
        self._texts = list(self._secrets.values())

    def add(self, *secrets: str) -> None:
        """Also masks credentials that have no name, such as tokens."""
        self._texts += [str(secret) for secret in secrets if secret and secret not in self._texts]

    def learn(self, derived: Json) -> None:
        """Also masks something that was computed from a secret."""
        if isinstance(derived, str) and len(derived) >= _DISTINCTIVE and derived not in self._texts:
            self._texts.append(str(derived))

    def apply(self, value: Json) -> Json:
        if not self._texts:
            return value
        whole = value if isinstance(value, str) else dump_text(value)
        # Longest first, so that a secret that contains another goes whole.
        texts = sorted(self._texts, key=len, reverse=True)
        patterns = [pattern for text in texts for anchor, pattern in _patterns(text) if anchor in whole]
        return _replace(value, patterns) if patterns else value

    def hide(self, text: str) -> str:
        """Masks text that must be used again, such as a next-page link. `reveal` undoes it."""
        for token, form in self._tokens():
            text = text.replace(form, token)
        return text

    def reveal(self, text: str) -> str:
        for token, form in self._tokens():
            text = text.replace(token, form)
        return text

    def _tokens(self) -> Iterator[tuple[str, str]]:
        for number, (_, value) in enumerate(sorted(self._secrets.items())):
            forms = dict.fromkeys([value, quote(value, safe=""), quote(value), *_base64_forms(value)])
            # Private-use characters, which no later secret can match a part of.
            yield from ((chr(0xF0000 + 32 * number + index), form) for index, form in enumerate(forms))


def _replace(value: Json, patterns: list[re.Pattern[str]]) -> Json:
    if isinstance(value, dict):
        return {_replace(key, patterns): _replace(inner, patterns) for key, inner in value.items()}
    if isinstance(value, list):
        return [_replace(inner, patterns) for inner in value]
    if isinstance(value, str):
        return functools.reduce(lambda text, pattern: pattern.sub(MASK, text), patterns, value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return MASK if is_number and any(pattern.fullmatch(as_text(value)) for pattern in patterns) else value


@functools.lru_cache(maxsize=1024)
def _patterns(secret: str) -> list[tuple[str, re.Pattern[str]]]:
    """Each pattern comes with a stretch of text that every match holds, which is far quicker to look for."""
    forms = [secret, secret.strip() or secret]
    if len(secret) >= _DISTINCTIVE:
        forms += [secret.lower(), secret.upper(), secret.encode().hex(), secret.encode().hex().upper()]
    forms += _url_parts(secret)
    patterns = []
    for form in dict.fromkeys([*forms, *_base64_forms(secret)]):
        pattern = "".join(map(_any_spelling, form))
        if len(form) < 4:  # so short that it would match inside most words
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        patterns.append((max(re.split(r"[^A-Za-z0-9]", form), key=len), re.compile(pattern)))
    return patterns


def _url_parts(secret: str) -> list[str]:
    """The token in a secret URL is often echoed without the rest, and its login is sent as a header."""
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
    """The character itself, or as a URL, JSON, Python or HTML would escape it, once or twice."""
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

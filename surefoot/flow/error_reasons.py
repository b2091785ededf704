"""Words a failure so that all the records that were refused for the same reason get the same text."""

import re
from collections.abc import Iterator
from itertools import islice
from types import UnionType

from surefoot.flow import values
from surefoot.flow.values import Json

_LONGEST = 160
_READ_CHARACTERS = 1_000
_DEEPEST = 4
_MOST_VALUES = 1_000
_SHORTEST_BARE_VALUE = 4  # a shorter one, such as `a` or `not`, may just be a word of the sentence
_GAP = "…"
# These are in lower case, without `_` and `-`, and the more exact come first.
_TEXTS = ("message", "errormessage", "errordescription", "detail", "description", "msg", "reason", "title")
_VAGUER_TEXTS = ("errors", "error", "fault", "value")
_CODES = ("code", "errorcode")
_FIELDS = ("field", "param", "property", "loc")
_MOST_FIELDS = 50
_IN_MARKUP = re.compile(r'(?i)(?:<(?:\w+:)?(?:message|faultstring)>|"(?:message|detail)": ?")([^<"\\]+)')
_WORD = re.compile(r"\([1-5]\d\d\)|[\w@%+]+(?:[-./:,][\w@%+]+)*")


def reason_of(message: str, reply: Json, record: Json) -> str:
    """The failure's message, with the reason that the reply gives, and without what differs between records."""
    said, is_code = next(_reasons_in(reply, _DEEPEST), ("", False))
    if said:  # the rest of the message would only repeat the reply
        message = f"{message.partition(': ')[0]}: {'' if is_code else said}"
    text = _without_values(" ".join(message[:_READ_CHARACTERS].split()), record) + (f" {said}" if is_code else "")
    return str(values.excerpt(text.replace("\0", ""), _LONGEST))


def said_in(reply: Json) -> str:
    """The reason that a reply gives, as it is worded there."""
    return next(_reasons_in(reply, _DEEPEST), ("", False))[0]


def _reasons_in(reply: Json, depth: int) -> Iterator[tuple[str, bool]]:
    """The best comes first. Each says whether it is a code, whose digits are no record's value."""
    if isinstance(reply, str) and (text := reply.strip()):
        if text[0] not in "<{[":
            yield text, False
        elif found := _IN_MARKUP.search(text):  # XML, or JSON that was cut short
            yield found[1], False
    elif isinstance(reply, list) and reply and depth:
        yield from _reasons_in(reply[0], depth - 1)
    elif isinstance(reply, dict) and depth:
        fields = {re.sub("[-_]", "", name).lower(): value for name, value in reply.items()}
        for inner in _error_parts(reply, depth):
            yield from _reasons_in(inner, depth - 1)
            yield from _by_field(inner, str | dict, depth)
        about = _field_named(fields)
        for name in filter(fields.get, (*_TEXTS, *_VAGUER_TEXTS)):
            for text, is_code in _reasons_in(fields[name], depth - 1):
                yield text if about in text else f"{about}: {text}", is_code
        yield from ((str(fields[name]), True) for name in _CODES if type(fields.get(name)) in (str, int))
        yield from _by_field(reply, list, depth)


def _error_parts(reply: Json, depth: int) -> Iterator[Json]:
    """The lists and mappings that are named for errors, which say more than the summary beside them."""
    reply = reply[0] if isinstance(reply, list) and reply else reply
    for name, value in islice(reply.items(), _MOST_FIELDS) if isinstance(reply, dict) and depth else ():
        if isinstance(value, dict | list) and re.search("(?i)error|^fault$", name):
            yield value
        elif name == "details":  # as a mapping, only its lists are of errors
            lists = {key: one for key, one in value.items() if isinstance(one, list)} if isinstance(value, dict) else []
            yield value if isinstance(value, list) else lists
        else:
            yield from _error_parts(value, depth - 1)


def _by_field(reply: Json, kind: type | UnionType, depth: int) -> Iterator[tuple[str, bool]]:
    for name, problems in islice(reply.items(), 1) if isinstance(reply, dict) else ():
        if isinstance(problems, kind):
            yield from ((f"{name}: {text}", is_code) for text, is_code in _reasons_in(problems, depth - 1))


def _field_named(fields: dict[str, Json]) -> str:
    named = next((fields[name] for name in _FIELDS if fields.get(name)), "")
    return ".".join(part for part in (named if isinstance(named, list) else [named]) if isinstance(part, str))


def _without_values(text: str, record: Json) -> str:
    leaves = [leaf for leaf, _ in zip(values.leaves(record), range(_MOST_VALUES), strict=False)]
    names = {name for path, _ in leaves for name in path if isinstance(name, str)}
    echoed = {value for _, value in leaves if isinstance(value, str) and value and value in text} - names
    for value in sorted(echoed, key=len, reverse=True):
        is_long = len(value) >= _SHORTEST_BARE_VALUE
        before, after = (r"(?<!\w)", r"(?!\w)") if is_long else (r"""(?<=['"`(\[=])|(?<=: )""", r"""(?=['"`)\]]|$)""")
        text = re.sub(f"(?:{before}){re.escape(value)}{after}", _GAP, text)

    def general(word: re.Match[str]) -> str:
        is_kept = word[0][0] == "(" or word[0].rpartition(".")[2] in names or not re.search(r"[\d@]", word[0])
        return word[0] if is_kept else _GAP

    return _WORD.sub(general, text)

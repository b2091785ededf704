"""Finds the `:name` placeholders of a statement, outside its strings, quoted names and comments."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from surefoot.flow.errors import suggest
from surefoot.flow.sql.url import Dialect

_QUOTED = {
    Dialect.POSTGRESQL: r"""[eE]'(?:[^'\\]|\\.|'')*+'|'[^']*'|"[^"]*"|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)""",
    Dialect.MYSQL: r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`""",
    Dialect.SQLITE: r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""",
}
_LINE_COMMENT = {
    Dialect.POSTGRESQL: r"--[^\r\n]*",
    Dialect.MYSQL: r"(?:#|--(?=\s|$))[^\n]*",
    Dialect.SQLITE: r"--[^\n]*",
}
_TOKENS = {
    dialect: re.compile(
        rf"(?P<blank>\s+|{_LINE_COMMENT[dialect]})|(?P<comment>/\*)|(?P<quoted>{_QUOTED[dialect]})|(?P<open>['\"`])"
        r"|(?P<name>(?<![\w\]]):[^\W\d]\w*)|(?P<word>\w[\w$]*)|(?P<sign>::|.)",
        re.DOTALL,
    )
    for dialect in Dialect
}
_COMMENT_MARK = re.compile(r"/\*|\*/")
_QUERIES = ("select", "with", "values", "table")
_READS = (*_QUERIES, "show", "explain", "describe", "desc", "pragma")
_CHANGES = ("insert", "update", "delete", "merge", "replace")
_TRANSACTION_CONTROL = ("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "xa", "prepare")
_ARRAY_AFTER = re.compile(r"(:: |as )(\w+ )+(\( [\d ,]+\) )?\[ \]")


class Use(Enum):
    VALUE = auto()
    IN = auto()  # the placeholder stands for the word IN and its list
    NOT_IN = auto()
    ARRAY = auto()  # PostgreSQL's


class Placeholder(NamedTuple):
    name: str
    use: Use


@dataclass(frozen=True)
class Statement:
    parts: tuple[str | Placeholder, ...]
    verb: str  # its first word
    words: frozenset[str]  # in lower case, with the names that are quoted

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Placeholder)]

    @property
    def is_plain(self) -> bool:
        """Whether it only reads or changes rows. Any other may change the session, and MySQL may commit it at once."""
        return self.verb in (*_QUERIES, *_CHANGES)

    @property
    def is_all_or_nothing(self) -> bool:
        """Whether MySQL, if it refuses this, has committed none of it. An unknown word is a syntax error."""
        return self.verb not in ("call", "execute", "drop", "load", "grant", "revoke", "set", "if", "while", "for")

    @property
    def is_query(self) -> bool:
        """Whether a server-side cursor can run it."""
        changes = {"into", "update", "delete"} if self.verb == "with" else {"into"}
        return self.verb in _QUERIES and self.words.isdisjoint(changes)


class _Token(NamedTuple):
    kind: str
    text: str  # in lower case
    start: int
    end: int


@functools.lru_cache(maxsize=512)
def parse_statement(text: str, dialect: Dialect, *, is_read: bool = False) -> Statement:
    """Raises ValueError."""
    tokens = list(_tokens(text, dialect))
    while tokens and tokens[-1].text == ";":
        tokens.pop()
    if (verb := next((token.text for token in tokens if token.kind == "word"), None)) is None:
        raise ValueError("there is no statement")
    words = frozenset(token.text.strip('`"') for token in tokens if token.kind == "word" or token.text[0] in '`"')
    # A trigger's body has statements of its own. These two drivers refuse whatever follows it.
    has_body = dialect is not Dialect.POSTGRESQL and verb == "create" and "begin" in words
    if not has_body and any(token.text == ";" for token in tokens):
        raise ValueError("this is several statements. To run them in one transaction, make `query` a list")
    if verb in _TRANSACTION_CONTROL:
        raise ValueError(f"{verb.upper()} cannot be used, since Surefoot begins and ends the transaction")
    if is_read and (verb not in _READS or (dialect is Dialect.MYSQL and words & {"outfile", "dumpfile"})):
        raise ValueError(f"a read runs read-only, so it cannot run this {verb.upper()}")
    return Statement(tuple(_parts(text, tokens, dialect)), verb, words)


def require_params(statements: Sequence[Statement], given: Collection[str], *, all_used: bool = False) -> None:
    """Raises ValueError."""
    used = [name for statement in statements for name in statement.names]
    if missing := next((name for name in used if name not in given), None):
        raise ValueError(f"the query has `:{missing}`, and `params` does not. {suggest(missing, given)}")
    if all_used and (unused := next((name for name in given if name not in used), None)):
        raise ValueError(f"`params` has `{unused}`, and the query has no `:{unused}` outside quotes and comments")


def _tokens(text: str, dialect: Dialect) -> Iterator[_Token]:
    at = 0
    while found := _TOKENS[dialect].match(text, at):
        kind, at = str(found.lastgroup), found.end()
        if kind == "open":
            raise ValueError(f"a {found[0]} is never closed")
        if kind == "comment":
            at = _end_of_comment(text, at, dialect)
        elif kind != "blank":
            yield _Token(kind, found[0].lower(), found.start(), at)


def _end_of_comment(text: str, at: int, dialect: Dialect) -> int:
    if dialect is Dialect.MYSQL and text.startswith(("!", "M!"), at):
        raise ValueError("MySQL runs what is in a /*! comment. Write it as plain SQL")
    if dialect is not Dialect.POSTGRESQL and (end := text.find("*/", at)) >= 0:
        return end + 2
    depth = 1  # PostgreSQL's comments nest
    for mark in _COMMENT_MARK.finditer(text, at):
        if (depth := depth + (1 if mark[0] == "/*" else -1)) == 0:
            return mark.end()
    raise ValueError("a comment is never closed")


def _parts(text: str, tokens: list[_Token], dialect: Dialect) -> Iterator[str | Placeholder]:
    at = 0
    for n, token in enumerate(tokens):
        if token.kind == "name":
            use, first, last = _use(tokens, n, dialect)
            yield text[at : tokens[first].start]
            yield Placeholder(text[token.start + 1 : token.end], use)
            at = tokens[last].end
    yield text[at : tokens[-1].end]


def _use(tokens: list[_Token], n: int, dialect: Dialect) -> tuple[Use, int, int]:
    """Also returns the first and the last token that the placeholder replaces."""
    before = ["", "", "", *(token.text for token in tokens[max(n - 3, 0) : n])]
    after = " ".join(token.text for token in tokens[n + 1 : n + 12])
    is_enclosed = before[-1] == "(" and after.startswith(")")
    if before[-1 - is_enclosed] == "in":
        is_negated = before[-2 - is_enclosed] == "not"
        return Use.NOT_IN if is_negated else Use.IN, n - 1 - is_enclosed - is_negated, n + is_enclosed
    is_array = (is_enclosed and before[-2] in ("any", "all")) or _ARRAY_AFTER.match(after)
    return Use.ARRAY if is_array and dialect is Dialect.POSTGRESQL else Use.VALUE, n, n

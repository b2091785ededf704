"""Joins the pieces of a hand-written CSV or TSV template, so that a value stays inside its cell."""

import re
from collections.abc import Sequence

from surefoot.flow.expressions import Escaped, Piece
from surefoot.flow.values import as_text
from surefoot.formats import escape_formula

SEPARATORS = {"text/csv": ",;\t|", "application/csv": ",;\t|", "text/tab-separated-values": "\t"}


def table_text(pieces: Sequence[Piece], separators: str, *, escape_formulas: bool = True) -> str:
    """The separator is the one of `separators` that the author has written most often."""
    literals = [piece.literal or (isinstance(piece.value, Escaped) and piece.value.target == "any") for piece in pieces]
    written = "".join(piece.value for piece, is_literal in zip(pieces, literals, strict=True) if is_literal)
    separator = max(separators, key=re.sub(r'"[^"]*"', "", written).count)
    tokens = re.compile(rf'["\r\n{re.escape(separator)}]|[^"\r\n{re.escape(separator)}]+')
    parts, cell = [], _Cell(separator)
    for piece, is_literal in zip(pieces, literals, strict=True):
        if not is_literal:
            cell.add_value("" if piece.value is None else as_text(piece.value))
            continue
        for token in tokens.findall(piece.value):
            if token in (separator, "\r", "\n") and not cell.is_in_quotes:
                parts += [cell.text(escape_formulas), token]
                cell = _Cell(separator)
            else:
                cell.add_literal(token)
    return "".join([*parts, cell.text(escape_formulas)])


class _Cell:
    def __init__(self, separator: str) -> None:
        self._special = f'"\r\n{separator}'
        self._parts: list[str] = []
        self._start: int | None = None  # the index of the first part inside the author's quotes, if it opens with one
        self._is_blank, self._opens_with_value, self._needs_quotes = True, False, False
        self.is_in_quotes = False

    def add_literal(self, token: str) -> None:
        self._parts.append(token)
        if token == '"' and self._start is None and self._is_blank:
            self._start, self.is_in_quotes = len(self._parts), True
        elif token == '"' and self._start is not None:
            self.is_in_quotes = not self.is_in_quotes
        elif token.strip():
            self._is_blank = False

    def add_value(self, text: str) -> None:
        if text and self._is_blank:
            self._is_blank, self._opens_with_value = False, True
        if self._start is None:
            self._needs_quotes |= any(character in text for character in self._special)
        self._parts.append(text if self._start is None else text.replace('"', '""'))

    def text(self, escape_formulas: bool) -> str:
        opening, rest = "".join(self._parts[: self._start or 0]), "".join(self._parts[self._start or 0 :])
        if self._opens_with_value and escape_formulas:
            inside = rest if self._start is None else rest.rstrip().removesuffix('"')
            rest = escape_formula(inside) + rest[len(inside) :]
        return '"{}"'.format(rest.replace('"', '""')) if self._needs_quotes else opening + rest

"""The rules for the files in a folder: which match a pattern, which have stopped growing, and which have moved."""

import glob
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple, Self

from surefoot.flow.expressions import Piece
from surefoot.flow.values import as_text

_OWN_UPLOAD = re.compile(r"\.surefoot-.*\.part(\.old)?")


class Entry(NamedTuple):
    """What a server says of one name in a folder."""

    name: str
    size: int = 0
    modified: float | None = None  # by the server's clock, so it is only ever compared with itself
    etag: str = ""
    is_folder: bool = False

    @property
    def stamp(self) -> str:
        """Changes when the file does."""
        return f"{self.size}/{self.modified}/{self.etag}"

    def is_unchanged_in(self, later: "Entry | None") -> bool:
        return later is not None and later.stamp == self.stamp


@dataclass(frozen=True)
class Pattern:
    folder: str  # empty, or ending in a slash
    name: str  # as written
    wildcards: str  # the name for fnmatch, with what came from data escaped

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> Self:
        """Only what the flow's author wrote can be a wildcard. A path that ends in a slash means all of its files."""
        path = "".join(as_text(piece.value) for piece in pieces)
        escaped = "".join(piece.value if piece.literal else glob.escape(as_text(piece.value)) for piece in pieces)
        name = path.rpartition("/")[2]
        return cls(path.removesuffix(name), name or "*", escaped.rpartition("/")[2] or "*")

    def __str__(self) -> str:
        return self.folder + self.name

    @property
    def prefix(self) -> str:
        """What every match starts with."""
        return re.split(r"[*?\[]", self.name)[0]

    def matches(self, name: str) -> bool:
        """As in a shell, a wildcard does not match a leading dot, under which senders keep unfinished files."""
        if _OWN_UPLOAD.fullmatch(name) or (name.startswith(".") and not self.name.startswith(".")):
            return False
        return name == self.name or fnmatchcase(name, self.wildcards)


def unchanged_start(before: Iterable[Entry], now: Iterable[Entry]) -> list[Entry]:
    """The files up to the first that is new or has changed, so that no file overtakes one that is still growing."""
    return list(takewhile(set(before).__contains__, now))


def is_same_folder(one: str, other: str) -> bool:
    """On most servers a login starts at the root, so a leading slash is taken to make no difference."""
    return posixpath.normpath(one.lstrip("/")) == posixpath.normpath(other.lstrip("/"))


def archive_names(name: str, sha256: str, run_key: str) -> list[str]:
    """The names to try in turn: its own, one for its content, and one for this delivery of that content."""
    stem, suffix = posixpath.splitext(name)
    return [name, f"{stem}-{sha256[:12]}{suffix}", f"{stem}-{sha256[:12]}-{run_key[:8]}{suffix}"]


def was_moved(size: int, stamp: str, source: Entry | None, target: Entry | None) -> bool | None:
    """After a move whose reply was lost, or None if that cannot be told. The target's name was free before it."""
    if source and source.stamp == stamp:
        return None if target else False
    return True if target and target.size == size else None

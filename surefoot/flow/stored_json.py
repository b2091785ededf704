"""Stored JSON of which only the parts that are read get decoded. Decoded, it takes about eight times the memory."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import msgspec
from cachetools import LRUCache

from surefoot.flow import values
from surefoot.flow.values import Json

LARGE_BYTES = 64 * 1024
ONE_BY_ONE = object()  # ends a path to a value that, if it is a list, is only counted or gone through

Path: TypeAlias = tuple[Any, ...]  # None stands for a key that is computed
_MAPPING = msgspec.json.Decoder(dict[str, msgspec.Raw])
_LIST = msgspec.json.Decoder(list[msgspec.Raw])


class StoredJson:
    """Keeps what it has decoded, so that reading the same paths again costs nothing that grows with its size."""

    def __init__(self, data: bytes | msgspec.Raw) -> None:
        self._data = memoryview(data)
        self._views: dict[frozenset[Path], Json] = {}

    def read(self, paths: Iterable[Path]) -> Json:
        """A value in which these paths lead where they do in the whole.

        A large mapping lacks the large members that no path enters. A large list that no path ends at is a StoredList.
        """
        if len(self._data) < LARGE_BYTES:
            return self._whole
        if (wanted := frozenset(paths)) not in self._views:
            self._views[wanted] = self._view(wanted)
        return self._views[wanted]

    def _view(self, paths: frozenset[Path]) -> Json:
        if () not in paths and self._data[0] == ord("["):
            return StoredList(self, frozenset(path[1:] for path in paths if path != (ONE_BY_ONE,)))
        if () in paths or (ONE_BY_ONE,) in paths or self._data[0] != ord("{"):
            return self._whole
        small, large = self._members
        view = small.copy()
        for key, member in large.items():
            if inner := [path[1:] for path in paths if path[0] is None or str(path[0]) == key]:
                view[key] = member.read(inner)
        return view

    @cached_property
    def _whole(self) -> Json:
        return values.load(self._data)

    @cached_property
    def _members(self) -> "tuple[dict[str, Json], dict[str, StoredJson]]":
        members = _MAPPING.decode(self._data).items()
        small = {key: values.load(data) for key, data in members if len(data) < LARGE_BYTES}
        return small, {key: StoredJson(data) for key, data in members if len(data) >= LARGE_BYTES}

    @cached_property
    def elements(self) -> list[msgspec.Raw]:
        return _LIST.decode(self._data)


class StoredList(Sequence[Json]):
    """Decodes an element when it is asked for. It is no `list`, so that it cannot pass for an empty one."""

    def __init__(self, stored: StoredJson, paths: frozenset[Path]) -> None:
        self._elements, self._paths = stored.elements, paths
        self._large: LRUCache[int, StoredJson] = LRUCache(8)  # each iteration of a loop may read the same ones
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._elements)

    def __iter__(self) -> Iterator[Json]:
        return map(values.load, self._elements)

    def __getitem__(self, index: int | slice) -> Json:
        if isinstance(index, slice):
            return list(map(values.load, self._elements[index]))
        if len(data := self._elements[index]) < LARGE_BYTES:
            return values.load(data)
        with self._lock:
            element = self._large.setdefault(index, StoredJson(data))
        return element.read(self._paths)

"""Remembers which steps got a quick answer on this worker the last time, and so may run inline."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator

from cachetools import LRUCache

QUICK_SECONDS = 0.25


class QuickSteps:
    allows_inline = True

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_quick: LRUCache[tuple[str, str], bool] = LRUCache(10_000)

    def is_quick(self, definition: str, step: str) -> bool:
        with self._lock:
            return self._is_quick.get((definition, step), False)

    @contextlib.contextmanager
    def timing(self, definition: str, step: str) -> Iterator[None]:
        """A call counts as slow as soon as it is, so that no more runs go inline to an API that has begun to hang."""
        was_quick = True

        def note_slow() -> None:
            nonlocal was_quick
            self._note(definition, step, is_quick=(was_quick := False))

        timer = asyncio.get_running_loop().call_later(QUICK_SECONDS, note_slow)
        try:
            yield
        finally:
            timer.cancel()
        self._note(definition, step, is_quick=was_quick)

    def _note(self, definition: str, step: str, *, is_quick: bool) -> None:
        with self._lock:
            self._is_quick[definition, step] = is_quick

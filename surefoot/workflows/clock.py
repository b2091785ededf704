"""The run's clock. It stands still while every step under way only waits for a person or another system."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

from temporalio import workflow
from temporalio.exceptions import FailureError

from surefoot.protocol import ANSWER_SIGNAL, StepCall

_IDLE_SIGNAL = "idle"


class RunClock:
    """Knows the steps under way in one block of a run, or in all iterations of a loop, by their `address`."""

    def __init__(self) -> None:
        self.answered: set[str] = set()  # the database has news for these
        self.is_cancelled = False
        self.waits_of_children = 0
        self._recording = 0
        self._under_way: set[str] = set()
        self._waiting: set[str] = set()

    @property
    def is_still(self) -> bool:
        return bool(self._waiting) and self._waiting == self._under_way and not self._recording

    def listen(self) -> None:
        """Takes this workflow's signals from now on."""

        def note_answer(address: str) -> None:
            self.answered.add(address)

        def note_child(address: str, is_still: bool) -> None:
            if is_still and address in self._under_way:
                self._waiting.add(address)
                self.waits_of_children += 1
            else:
                self._waiting.discard(address)

        workflow.set_signal_handler(ANSWER_SIGNAL, note_answer)
        workflow.set_signal_handler(_IDLE_SIGNAL, note_child)

    @contextlib.contextmanager
    def working(self, call: StepCall) -> Iterator[None]:
        self._under_way.add(call.address)
        try:
            yield
        finally:
            self._under_way.discard(call.address)
            self._waiting.discard(call.address)

    @contextlib.contextmanager
    def between_steps(self) -> Iterator[None]:
        """Without this, each item that passes one that waits would stop the clock, and count toward the limit."""
        self._recording += 1
        try:
            yield
        finally:
            self._recording -= 1

    @contextlib.contextmanager
    def leaving_to_inner_steps(self, call: StepCall) -> Iterator[None]:
        self._under_way.discard(call.address)
        try:
            yield
        finally:
            self._under_way.add(call.address)

    @contextlib.contextmanager
    def waiting(self, call: StepCall) -> Iterator[None]:
        self._waiting.add(call.address)
        try:
            yield
        finally:
            self._waiting.discard(call.address)

    @contextlib.asynccontextmanager
    async def telling_parent(self, call: StepCall | None) -> AsyncIterator[None]:
        """In a child workflow, makes the parent's step `call` count as waiting whenever this clock stands still."""
        parent, told, is_over = workflow.info().parent, False, False

        def has_changed() -> bool:
            return told != (self.is_still and not is_over)

        async def tell() -> None:
            nonlocal told
            while parent and call and (told or not is_over):
                await workflow.wait_condition(has_changed)
                told = not told
                with contextlib.suppress(FailureError):  # it has ended
                    handle = workflow.get_external_workflow_handle(parent.workflow_id)
                    await handle.signal(_IDLE_SIGNAL, args=[call.address, told])

        telling = asyncio.create_task(tell())
        yield
        is_over = True
        if told:  # a loop that continues as new must not leave the parent's clock standing
            await telling

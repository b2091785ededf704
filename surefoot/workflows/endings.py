"""Why a block of steps ends early, and the signal that stops it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from temporalio import workflow

from surefoot.flow.errors import Code, ErrorJson, Failure
from surefoot.protocol import MayHaveFailed

HALT_SIGNAL = "halt"


class Cause(StrEnum):
    INTERRUPTED = "interrupted"  # something around these steps is ending
    EMPTY = "empty"
    STOP = "stop"
    FAILURE = "failure"
    TIMEOUT = "timeout"
    CANCELLATION = "cancellation"


_ABNORMAL = (Cause.FAILURE, Cause.TIMEOUT, Cause.CANCELLATION)
_SEVERITY = {Cause.INTERRUPTED: 0, Cause.EMPTY: 1, Cause.STOP: 2} | dict.fromkeys(_ABNORMAL, 3)


@dataclass(frozen=True)
class Ending(MayHaveFailed):
    cause: Cause
    error: ErrorJson | None = None
    is_patient: bool = False  # a cancellation that lets writes in flight take their time

    @property
    def is_abnormal(self) -> bool:
        return self.cause in _ABNORMAL

    def caused_by(self, step: str) -> "Ending":
        return Ending(self.cause, self.failure.caused_by(step).to_payload()) if self.failure else self


INTERRUPTION = Ending(Cause.INTERRUPTED)


class EndedError(Exception):
    """A step did not succeed: it failed, or it was cut short."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.cause)
        self.ending = ending


def failed(failure: Failure) -> EndedError:
    return EndedError(Ending(Cause.FAILURE, failure.to_payload()))


def ending_for(error: Exception) -> Ending:
    """Any other exception in workflow code would leave the run going for ever, so it becomes a failure."""
    if isinstance(error, EndedError):
        return error.ending
    workflow.logger.error("workflow code failed", exc_info=error)
    return failed(Failure(Code.INTERNAL_ERROR, f"Surefoot failed: {error.__cause__ or error!r}")).ending


class StopSignal:
    """Once it is set, nothing new starts, reads and waits are cancelled, and writes in flight may finish."""

    def __init__(self, on_set: Callable[[Ending], None] | None = None) -> None:
        self.ending: Ending | None = None  # the first of the most severe
        self.is_urgent = False  # writes in flight have only a few seconds
        self.stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._stopped_abnormally: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._on_set = on_set

    def set(self, ending: Ending) -> None:
        if self.ending is None:
            self.stopped.set_result(None)
        elif ending.cause is Cause.INTERRUPTED:  # only a consequence of the first ending
            return
        if ending.cause not in (Cause.STOP, Cause.EMPTY) and not self._stopped_abnormally.done():
            self._stopped_abnormally.set_result(None)
        if self.ending is None or _SEVERITY[ending.cause] > _SEVERITY[self.ending.cause]:
            self.ending = ending
        self.is_urgent |= ending.cause in (Cause.TIMEOUT, Cause.CANCELLATION) and not ending.is_patient
        if self._on_set:
            self._on_set(ending)

    def check(self) -> None:
        if self.ending:
            raise EndedError(INTERRUPTION)

    async def finishes_first(self, task: "asyncio.Task[object]", *, is_write: bool = False) -> bool:
        """A write that has begun keeps its retries when the flow has only chosen to end."""
        await workflow.wait([task, self.stopped], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if is_write and not (task.done() or self._stopped_abnormally.done()):
            await workflow.wait([task, self._stopped_abnormally], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        return task.done()

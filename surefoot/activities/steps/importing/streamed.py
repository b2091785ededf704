"""The base of the imports whose records are merged as they arrive."""

import contextlib
from collections.abc import AsyncGenerator

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.steps.importing.intake import Intake
from surefoot.flow.steps import ImportStep
from surefoot.flow.values import Json
from surefoot.protocol import StepResult


class StreamedImport(Operation):
    """A subclass supplies `slices`. Once this is initialised, expressions can read `cursor`."""

    record_word = "row"  # what an error calls a record, before its number

    def __init__(self, context: StepContext[ImportStep]) -> None:
        super().__init__(context)
        self.timeout = context.run.seconds_left
        self._intake = Intake(context)

    def slices(self, deadline: float) -> AsyncGenerator[list[Json], None]:
        """Yields the source's records in lists of any length, or raises StepError. Each attempt starts again."""
        raise NotImplementedError

    async def send(self, deadline: float) -> None:
        intake, count = self._intake, 0
        if intake.is_reading:
            async with contextlib.aclosing(self.slices(deadline)) as slices:
                async for some in slices:
                    rows = ((f"{self.record_word} {number}", one) for number, one in enumerate(some, count + 1))
                    await intake.add(await intake.check(rows))
                    count += len(some)
        await intake.complete()

    def save(self, connection: Connection, output: None, in_attempt: int) -> tuple[StepResult, bytes]:
        return super().save(connection, self._intake.end(connection), in_attempt)

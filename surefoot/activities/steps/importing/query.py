"""Imports the rows of a query."""

from collections.abc import AsyncGenerator

from surefoot.activities.connectors.sql import SqlOperation
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.steps.importing.streamed import StreamedImport
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps import ImportStep
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json


class QueryImport(StreamedImport):
    def __init__(self, context: StepContext[ImportStep]) -> None:
        super().__init__(context)
        assert context.step.sql_call
        self._sql = SqlOperation(context.part(context.step.sql_call))
        if isinstance(self._sql.query.params, list):
            raise StepError(Code.EXPRESSION_ERROR, "An import's `params` must be a mapping, not a list")

    def limiter(self, default: Connection | None = None) -> Limiter:
        return self._sql.limiter()

    def describe(self) -> str:
        return self._sql.describe()

    def contents(self) -> str:
        return self._sql.contents()

    def slices(self, deadline: float) -> AsyncGenerator[list[Json], None]:
        return self._context.services.databases.stream(self._sql.query, deadline)

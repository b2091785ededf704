"""One transaction on a flow's database. How far it has come decides what its failure means."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Connection, CursorResult
from sqlalchemy.exc import DBAPIError, SQLAlchemyError, StatementError

from surefoot.activities.net.databases.driver import Cause, Driver
from surefoot.activities.net.databases.failures import Progress, failure
from surefoot.activities.net.databases.query import Query
from surefoot.activities.net.databases.rows import records_of
from surefoot.activities.net.send_failures import describe_cause
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.sql.statements import Statement
from surefoot.flow.values import Json

T = TypeVar("T")
_ParamSets: TypeAlias = Sequence[Mapping[str, Json]]
_ABOUT_A_RECORD = (Code.SQL_ERROR, Code.SQL_DUPLICATE, Code.SQL_NO_ROW)
_FETCH_ROWS = 1_000
_FIRST_FETCH_ROWS = 20  # rows may be large, so a fetch grows only while they are not
_FETCH_BYTES = 4 * limits.MB


class Transaction:
    """Its methods block. `stop`, `interrupt` and `timed_out` are for another thread than the one that runs it."""

    def __init__(self, driver: Driver, query: Query, deadline: float) -> None:
        self._driver, self._query, self._deadline = driver, query, deadline
        self._progress, self._is_stopped = Progress.CONNECTING, False
        self._doubted: list[Statement] = []  # those sent that a lost connection may not undo
        self._lock, self._interrupting = threading.Lock(), threading.Lock()
        self._raw: Any = None
        self._rows = self._size = 0

    @property
    def has_connected(self) -> bool:
        return self._progress is not Progress.CONNECTING

    def run(self) -> Json:
        """Every row is read and converted before the commit, so that a failure to do so leaves nothing applied."""
        with self._open() as connection:
            if not self._query.sets_per_record:
                return self._run_sets(connection, self._query.param_sets)
            sets = iter(self._query.param_sets)
            return {"each": self._run_batch(connection, [list(islice(sets, n)) for n in self._query.sets_per_record])}

    def stream(self) -> Generator[list[Json], None, None]:
        (statement,), (params,) = self._query.statements, self._query.param_sets
        with self._open() as connection:
            result = self._execute(connection, statement, params)
            if not result.returns_rows:
                raise StepError(Code.CONFIG_ERROR, "The query is not one that gives rows")
            yield from (rows for rows, _ in self._fetch(connection, result, params))

    def stop(self) -> None:
        """After this, neither a statement nor the commit is sent."""
        with self._lock:
            self._is_stopped = True

    def interrupt(self) -> None:
        with self._interrupting:
            if self._raw:
                self._driver.interrupt(self._raw)

    def timed_out(self) -> StepError:
        return failure(self._query, Cause.TIMEOUT, "", self._progress, may_be_kept=bool(self._doubted))

    def _advance(self, progress: Progress, doubted: Statement | None = None) -> None:
        with self._lock:
            if self._is_stopped or time.time() >= self._deadline:  # a frozen worker can wake after it was given up
                raise TimeoutError
            self._progress = progress
            self._doubted += filter(None, [doubted])

    def _run_sets(self, connection: Connection, sets: _ParamSets) -> Json:
        rows, count = list[Json](), 0
        for params in sets:
            for statement in self._query.statements:
                result = self._execute(connection, statement, params)
                count += 0 if result.returns_rows else self._driver.row_count(connection, statement, result)
                for fetched, size in self._fetch(connection, result, params):
                    rows += fetched
                    count, self._rows, self._size = count + len(fetched), self._rows + len(fetched), self._size + size
                    _require_within_limits(self._rows, self._size)
        if self._query.must_match and sets and not count:
            raise failure(self._query, Cause.NO_ROW, "no row", Progress.RUNNING)
        return {"rows": rows, "rowCount": count}

    def _run_batch(self, connection: Connection, records: list[_ParamSets]) -> list[Json]:
        """A savepoint for each record would triple the trips, so they are made only once one has been refused."""
        outputs = self._unless_refused(connection, lambda: [self._run_sets(connection, sets) for sets in records])
        if not isinstance(outputs, StepError):
            return outputs
        self._rows = self._size = 0
        each = (self._unless_refused(connection, partial(self._run_sets, connection, sets)) for sets in records)
        return [
            {"errorCode": one.code.value, "message": one.message, **(one.output or {})}
            if isinstance(one, StepError)
            else one
            for one in each
        ]

    def _unless_refused(self, connection: Connection, work: Callable[[], T]) -> T | StepError:
        """Undoes the work alone if the database refuses its values. Any other failure ends the transaction."""
        connection.exec_driver_sql("SAVEPOINT surefoot")
        outcome: T | StepError
        try:
            outcome = work()
        except (StepError, DBAPIError) as error:
            if isinstance(error, DBAPIError):
                outcome = failure(self._query, *self._driver.explain(error.orig or error), Progress.RUNNING)
            else:
                outcome = error
            if self._doubted or outcome.code not in _ABOUT_A_RECORD:
                raise
            connection.exec_driver_sql("ROLLBACK TO SAVEPOINT surefoot")
        if not self._doubted:  # MySQL's implicit commit drops the savepoint
            connection.exec_driver_sql("RELEASE SAVEPOINT surefoot")
        return outcome

    def _execute(self, connection: Connection, statement: Statement, params: Mapping[str, Json]) -> CursorResult[Any]:
        is_safe = self._query.is_read or self._driver.can_roll_back(connection, statement)
        self._advance(Progress.RUNNING, None if is_safe else statement)
        return self._driver.execute(connection, statement, self._query.typed(params))

    def _fetch(
        self, connection: Connection, result: CursorResult[Any], params: Mapping[str, Json]
    ) -> Iterator[tuple[list[Json], int]]:
        """Yields rows with their size."""
        wanted = _FIRST_FETCH_ROWS
        while result.returns_rows and (rows := records_of(list(result.keys()), result.fetchmany(wanted))):
            yield rows, (size := len(values.dump(rows)))
            wanted = max(min(_FETCH_BYTES * len(rows) // size, _FETCH_ROWS), 1)
            self._advance(Progress.RUNNING)
        self._driver.finish(connection, self._query.typed(params))

    @contextlib.contextmanager
    def _open(self) -> Iterator[Connection]:
        driver, query, connection, is_reusable = self._driver, self._query, None, False
        try:
            connection = driver.engine.connect()
            self._raw = connection.connection.driver_connection
            self._advance(Progress.RUNNING)
            driver.begin(connection, query, max(self._deadline - time.time(), 0.001), lambda: self._is_stopped)
            yield connection
            is_last = not all(map(driver.leaves_session_alone, query.statements))
            if not query.is_read:
                self._advance(Progress.COMMITTING)
                driver.commit(connection, is_last=is_last)
            elif not is_last:  # else closing it ends the transaction, and with that a pooler's session
                connection.rollback()
            is_reusable = not is_last
        except (StepError, SQLAlchemyError, driver.errors, OSError, ValueError, OverflowError) as error:
            raise self._explain(error, connection) from None
        finally:
            with self._interrupting:
                self._raw = None
            if connection:
                with contextlib.suppress(SQLAlchemyError), connection:
                    if self._is_stopped or not is_reusable:
                        driver.discard(connection)

    def _explain(self, error: BaseException, connection: Connection | None) -> StepError:
        error = error.orig if isinstance(error, StatementError) and error.orig else error
        if isinstance(error, StepError):
            error.maybe_applied = not self._undo(connection, was_refused=False)
            return error
        if isinstance(error, self._driver.errors):
            cause, reason = self._driver.explain(error)
        elif isinstance(error, OSError):
            cause = Cause.TIMEOUT if isinstance(error, TimeoutError) else Cause.LOST
            reason = describe_cause(error, "the connection was lost")
        else:
            is_committing = self._progress is Progress.COMMITTING
            cause, reason = Cause.LOST if is_committing else Cause.REFUSED, f"a value cannot be converted: {error}"
        if self._is_stopped and cause is Cause.LOST:
            cause = Cause.TIMEOUT
        is_undone = self._undo(connection, was_refused=cause not in (Cause.LOST, Cause.TIMEOUT))
        return failure(self._query, cause, reason, self._progress, may_be_kept=not is_undone)

    def _undo(self, connection: Connection | None, *, was_refused: bool) -> bool:
        """Returns whether nothing is left of the statements. Closing the connection undoes all but the doubted."""
        if not self._doubted:
            return True
        *earlier, last = self._doubted
        ended_early = was_refused and len(self._query.statements) == 1 and last.is_all_or_nothing
        if not (all(one.is_plain for one in earlier) and (last.is_plain or ended_early)):
            return False
        with contextlib.suppress(SQLAlchemyError):
            return connection is not None and not connection.invalidated and self._driver.roll_back(connection)
        return False


def _require_within_limits(rows: int, size: int) -> None:
    if rows > limits.QUERY_ROWS or size > limits.REPLY_BYTES:
        limit = f"{limits.QUERY_ROWS:,} rows" if rows > limits.QUERY_ROWS else f"{limits.REPLY_BYTES // limits.MB} MB"
        hint = "Narrow the query, or use `import` with `query`, which takes any number of rows."
        raise StepError(Code.TOO_LARGE, f"The query gives more than the limit of {limit}", hint)

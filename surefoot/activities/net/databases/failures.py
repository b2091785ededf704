"""Decides what a database's failure means: whether the write may have been applied, and whether to try again."""

from enum import Enum, auto

from surefoot.activities.net.databases.driver import Cause
from surefoot.activities.net.databases.query import Query
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.masking import Mask


class Progress(Enum):
    CONNECTING = auto()
    RUNNING = auto()
    COMMITTING = auto()


_CODES = {
    Cause.LOST: Code.NETWORK_ERROR,
    Cause.TIMEOUT: Code.TIMEOUT,
    Cause.BUSY: Code.SQL_BUSY,
    Cause.LOGIN: Code.CREDENTIAL_ERROR,
    Cause.DUPLICATE: Code.SQL_DUPLICATE,
    Cause.INVALID: Code.CONFIG_ERROR,
    Cause.NO_ROW: Code.SQL_NO_ROW,
    Cause.REFUSED: Code.SQL_ERROR,
}
_HINTS = {
    Cause.LOST: "Check the connection's `url`, and that the database is up and can be reached from the worker.",
    Cause.TIMEOUT: "Check that the database is up, and look for locks or a missing index, or raise `timeout`.",
}


def failure(query: Query, cause: Cause, reason: str, progress: Progress, *, may_be_kept: bool = False) -> StepError:
    """`may_be_kept` is for what a rollback does not undo: MySQL's implicit commits, and its MyISAM tables."""
    database, code = f"database `{query.database.name}`", _CODES[cause]
    reason, has_answer = Mask({"": query.database.url.password}).apply(reason), cause not in _HINTS
    if progress is Progress.CONNECTING:
        code = Code.CONFIG_ERROR if cause is Cause.REFUSED else code
        message = f"No connection to the {database}: {reason or 'it did not answer in time'}"
    elif cause is Cause.NO_ROW:
        message = f"The update matched no row in the {database}"
    elif has_answer:
        message = f"The {database} refused the query: {reason}"
    elif progress is Progress.COMMITTING:
        message = f"The {database} did not confirm the commit: {reason or 'it did not answer in time'}"
    elif cause is Cause.TIMEOUT:
        message = f"The query on the {database} ran out of time, and was stopped"
    else:
        message = f"The query on the {database} broke off: {reason}"
    in_doubt = may_be_kept or (progress is Progress.COMMITTING and not has_answer)
    may_pass = cause is Cause.BUSY or not has_answer
    recourse = None if not may_pass else Recourse.TRANSIENT if in_doubt else Recourse.NOT_APPLIED
    output = {"body": reason} if has_answer and progress is not Progress.CONNECTING else None
    return StepError(code, message, _HINTS.get(cause, ""), recourse, in_doubt, output=output)

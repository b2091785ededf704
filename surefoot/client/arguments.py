"""Reads the words and times that callers pass to the client. Raises BadInputError."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic import ValidationError

from surefoot.exceptions import BadInputError
from surefoot.flow.errors import Code, suggest
from surefoot.flow.loading import explain
from surefoot.flow.plan import RunStatus
from surefoot.flow.tables import ReadOptions
from surefoot.flow.times import parse_duration
from surefoot.formats.errors import setting
from surefoot.store import runs


def read_choice(name: str, given: str, choices: Iterable[str]) -> str:
    if given.lower() not in tuple(choices):
        raise BadInputError(f"`{given}` is not a {name}. Choose from {', '.join(choices)}")
    return given.lower()


def read_options(**given: object) -> ReadOptions:
    try:
        options = ReadOptions.model_validate({name: value for name, value in given.items() if value is not None})
        options.check_types()
    except ValidationError as error:
        (name, *_), cause = explain(error.errors()[0])
        raise BadInputError(f"{setting(str(name))}: {cause}") from None
    except ValueError as error:
        raise BadInputError(str(error)) from None
    return options


def read_run_filter(
    *,
    flow: str | None = None,
    status: str | None = None,
    trigger: str | None = None,
    since: str | None = None,
    until: str | None = None,
    error_code: str | None = None,
    resumable: bool = False,
) -> runs.Filter:
    if error_code is not None and error_code.upper() not in tuple(Code):
        raise BadInputError(f"`{error_code}` is not an error code. {suggest(error_code, Code)}")
    return runs.Filter(
        flow,
        None if status is None else read_choice("run's status", status.lower(), RunStatus),
        trigger,
        read_time("since", since),
        read_time("until", until),
        error_code=error_code and error_code.upper(),
        only_resumable=resumable,
    )


def read_time(name: str, given: str | datetime | None) -> float | None:
    if not given:
        return None
    try:
        if isinstance(given, str) and given[-1:] in "smhd":
            return time.time() - parse_duration(given)
        at = datetime.fromisoformat(given) if isinstance(given, str) else given
        return at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    except ValueError:
        message = f"{name}: `{given}` is neither a time such as 2026-01-31T09:00Z nor an age such as 2h"
        raise BadInputError(message) from None

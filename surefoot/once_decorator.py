"""`@surefoot.once`, which marks an activity of the user's own as a write. `activities/once` carries that out."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar, cast, overload

from temporalio.exceptions import ApplicationError

from surefoot.flow.errors import Code

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__surefoot_once__"
_VERIFY_AFTER = timedelta(seconds=2)


class NotAppliedError(ApplicationError):
    """Raised by a `once` activity that is sure that it changed nothing. Temporal may then run it again."""

    def __init__(
        self,
        message: str = "The write was not applied",
        *details: Any,
        type: str | None = None,
        non_retryable: bool = False,
        next_retry_delay: timedelta | None = None,
    ) -> None:
        type = type or self.__class__.__name__
        super().__init__(message, *details, type=type, non_retryable=non_retryable, next_retry_delay=next_retry_delay)


@dataclass(frozen=True, eq=False)
class Options:
    key: Callable[..., Any] | None
    verify: Callable[..., Any] | None
    verify_after: float


@dataclass
class Permit:
    """Lets one function run one time. It is given when the claim has been committed."""

    options: Options
    is_used: bool = False


permit: ContextVar[Permit | None] = ContextVar("permit", default=None)


@overload
def once(function: F, /) -> F: ...
@overload
def once(
    *,
    key: Callable[..., Any] | None = None,
    verify: Callable[..., Any] | None = None,
    verify_after: timedelta = _VERIFY_AFTER,
) -> Callable[[F], F]: ...
def once(
    function: Callable[..., Any] | None = None,
    /,
    *,
    key: Callable[..., Any] | None = None,
    verify: Callable[..., Any] | None = None,
    verify_after: timedelta = _VERIFY_AFTER,
) -> Callable[..., Any]:
    """Goes under `@activity.defn`. The activity then runs again only if it is known not to have been applied.

    `key` and `verify` are called with the activity's arguments. `key` names the write across workflows. `verify`
    returns the result if the write was applied, and None if not. `verify_after` is how long it may take to show.
    """
    for name, given in (("key", key), ("verify", verify)):
        if not (given is None or callable(given)):
            raise TypeError(f"`{name}` must be a function of the activity's arguments, not {type(given).__name__}")
    if not isinstance(verify_after, timedelta) or verify_after < timedelta():
        raise TypeError("`verify_after` must be a timedelta that is not negative")
    decorate = functools.partial(_decorate, Options(key, verify, verify_after.total_seconds()))
    return decorate if function is None else decorate(function)


def options_of(function: Callable[..., Any]) -> Options | None:
    return cast(Options | None, getattr(function, _MARK, None))


def misuse(message: str) -> ApplicationError:
    return ApplicationError(message, type=Code.CONFIG_ERROR.value, non_retryable=True)


def _decorate(options: Options, function: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.isfunction(function):
        raise TypeError("@surefoot.once goes on a function or a method, and takes its options by name")
    if hasattr(function, "__temporal_activity_definition"):
        raise TypeError(f"On {function.__name__}, put @activity.defn above @surefoot.once")
    if options_of(function):
        raise TypeError(f"{function.__name__} has @surefoot.once twice")

    def use_permit() -> None:
        if (given := permit.get()) is None or given.options is not options:
            raise misuse(
                f"{function.__name__} has @surefoot.once, so it runs only as an activity "
                "of a Worker with plugins=[surefoot.WorkerPlugin()]"
            )
        if given.is_used:
            raise misuse(f"{function.__name__} has @surefoot.once, and was called a second time in one attempt")
        given.is_used = True

    async def guard_async(*args: Any, **kwargs: Any) -> Any:
        use_permit()
        return await function(*args, **kwargs)

    def guard(*args: Any, **kwargs: Any) -> Any:
        use_permit()
        return function(*args, **kwargs)

    guarded = functools.wraps(function)(guard_async if inspect.iscoroutinefunction(function) else guard)
    setattr(guarded, _MARK, options)
    return guarded

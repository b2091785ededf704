"""The user's side of a `once` call: its arguments and result, through their payload converter, and its callbacks."""

import asyncio
import base64
import inspect
import typing
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from temporalio import activity
from temporalio.api.common.v1 import Payload, Payloads

from surefoot.flow import limits, values
from surefoot.flow.values import Json
from surefoot.once_decorator import NotAppliedError, Options, misuse

_SHOWN_CHARACTERS = 20_000


class UnfitResultError(Exception):
    """A value cannot stand for the activity's result. The message quotes no data."""


class Function:
    """A `once` function with the arguments of one attempt."""

    def __init__(self, function: Callable[..., Any], options: Options, args: Sequence[Any]) -> None:
        self.options, self._function, self._args = options, function, list(args)
        self.is_async = inspect.iscoroutinefunction(function)
        self._converter, self._hints = activity.payload_converter(), typing.get_type_hints(function)
        self._payloads = self._converter.to_payloads(self._args)  # now, since the function may change them
        self.arguments = _pack(self._payloads)

    @property
    def shown_arguments(self) -> list[Json]:
        return [values.excerpt(_show(payload), _SHOWN_CHARACTERS) for payload in self._payloads]

    def has_arguments(self, stored: bytes) -> bool:
        """Compares values too, since equal sets or mappings need not be written alike."""
        if stored == self.arguments:
            return True
        types = [self._hints.get(name, Any) for name in inspect.signature(self._function).parameters]
        try:
            ours, theirs = (
                self._converter.from_payloads(payloads, (types + [Any] * len(payloads))[: len(payloads)])
                for payloads in (self._payloads, _unpack(stored))
            )
            return bool(ours == theirs)
        except Exception:  # the stored ones are of another type
            return False

    def pack_result(self, result: Any) -> bytes:
        try:
            return _pack(self._converter.to_payloads([result]))
        except Exception as error:
            raise UnfitResultError("the data converter cannot write it") from error

    def unpack_result(self, stored: bytes | None) -> Any:
        if self._returns(type(None)):
            return None
        if stored is None:
            raise UnfitResultError("none is stored")
        try:
            return self._converter.from_payloads(_unpack(stored), [self._hints.get("return", Any)])[0]
        except Exception as error:
            raise UnfitResultError("it is not of the type that the activity returns") from error

    async def key(self) -> str | None:
        if self.options.key is None:
            return None
        name = self._function.__name__
        try:
            key = await self._call(self.options.key)
        except Exception as error:
            raise misuse(f"The `key` of {name} raised {type(error).__name__}") from error
        if isinstance(key, bool) or not isinstance(key, str | int | uuid.UUID):
            raise misuse(f"The `key` of {name} must give text, a whole number or a UUID, not {type(key).__name__}")
        if not 0 < len(text := str(key)) <= limits.KEY_CHARACTERS:
            raise misuse(f"The `key` of {name} must have 1 to {limits.KEY_CHARACTERS} characters")
        return text

    async def verify(self) -> bytes | None:
        """The packed result, or None if the write was not found. Raises if the answer could mean either."""
        assert self.options.verify
        try:
            answer = await self._call(self.options.verify)
        except NotAppliedError:
            return None
        if self._returns(type(None)):
            if not isinstance(answer, bool):
                raise UnfitResultError("for an activity that returns None, `verify` must return True or False")
            return self.pack_result(None) if answer else None
        if answer is False and self._may_return_false:
            raise UnfitResultError("False could be the result, so `verify` must return None for a write that is absent")
        if isinstance(answer, str | list | tuple | dict) and not answer:
            raise UnfitResultError("it gave an empty value. It must return None for a write that is absent")
        if answer is None or answer is False:
            return None
        self.unpack_result(packed := self.pack_result(answer))
        return packed

    def _returns(self, kind: type) -> bool:
        return self._hints.get("return") is kind

    @property
    def _may_return_false(self) -> bool:
        return self._returns(bool) or bool in typing.get_args(self._hints.get("return"))

    async def _call(self, callback: Callable[..., Any]) -> Any:
        """A callback of a method gets the instance too, if its first parameter is `self`."""
        args = self._args
        if inspect.ismethod(self._function) and next(iter(inspect.signature(callback).parameters), "") == "self":
            args = [self._function.__self__, *args]
        if inspect.iscoroutinefunction(callback):
            return await callback(*args)
        answer = await asyncio.to_thread(callback, *args)
        return await answer if inspect.isawaitable(answer) else answer


def _pack(payloads: Sequence[Payload]) -> bytes:
    data = Payloads(payloads=payloads).SerializeToString(deterministic=True)
    return values.dump({"payloads": base64.b64encode(data).decode()})


def _unpack(stored: bytes) -> list[Payload]:
    """A result that a person gave is `json`."""
    if "json" in (packed := values.load(stored)):
        return [Payload(metadata={"encoding": b"json/plain"}, data=values.dump(packed["json"]))]
    return list(Payloads.FromString(base64.b64decode(packed["payloads"])).payloads)


def _show(payload: Payload) -> Json:
    try:
        return None if payload.metadata.get("encoding") == b"binary/null" else values.parse(payload.data.decode())
    except ValueError:
        return f"{len(payload.data):,} bytes"

"""What a plugin's function can be given, and can return: a connection and files."""

import contextlib
import io
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypedDict, Unpack

import msgspec
from pydantic_core import core_schema

from surefoot.flow.errors import StepError
from surefoot.flow.values import ExactFloat, Json
from surefoot.formats.kinds import type_by_name


class File:
    """A file of a run. A function is given one for a parameter of this type, and may return or send new ones.

    A `Path` as `content` is read when the function has returned. The `content_type` follows from the name by default.
    """

    def __init__(self, content: bytes | str | os.PathLike[str], name: str = "", content_type: str = "") -> None:
        if isinstance(content, str):
            content = content.encode()
        self._content = Path(content) if isinstance(content, os.PathLike) else memoryview(content).tobytes()
        self.name = name or (self._content.name if isinstance(self._content, Path) else "file")
        self.content_type = content_type or type_by_name(self.name)

    @property
    def size(self) -> int:
        return self._content.stat().st_size if isinstance(self._content, Path) else len(self._content)

    def open(self) -> BinaryIO:
        """For reading a large file a part at a time."""
        return self._content.open("rb") if isinstance(self._content, Path) else io.BytesIO(self._content)

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def __repr__(self) -> str:
        return f"File({self.name!r}, {self.content_type!r})"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        def find(value: object, info: core_schema.ValidationInfo) -> File:
            """The context is a function that looks a value up among the run's files."""
            file = value if isinstance(value, File) else callable(info.context) and info.context(value)
            if not isinstance(file, File):
                raise ValueError("must be a file of this run, such as the output of a `download` step")
            return file

        return core_schema.with_info_plain_validator_function(find)


def files_in(value: object) -> list[File]:
    found: dict[File, None] = {}
    with contextlib.suppress(TypeError, RecursionError):  # whoever makes JSON of it says why it is none
        replace_files(value, found.setdefault)
    return list(found)


def replace_files(value: object, replacement: Callable[[File], Json]) -> object:
    def convert(other: Any) -> object:
        if isinstance(other, File):
            return replacement(other)
        if isinstance(other, str):
            return str(other)
        if hasattr(other, "model_dump"):
            return other.model_dump()
        raise TypeError(f"{type(other).__name__} is not JSON")

    return msgspec.to_builtins(value, builtin_types=(Decimal, ExactFloat), enc_hook=convert)


@dataclass(frozen=True)
class Reply:
    status_code: int
    headers: dict[str, str]
    """The names are in lower case."""
    body: Any
    """JSON, text or a `File`, as in the output of an `http` step."""


class RequestError(Exception):
    """A request has failed, or its status is not 2xx. If the function lets this pass, the step fails as `http` does."""

    def __init__(self, error: StepError, reply: Reply | None) -> None:
        super().__init__(error.message)
        self.error, self.reply = error, reply
        self.status_code = reply and reply.status_code
        self.maybe_applied = error.maybe_applied


class RequestOptions(TypedDict, total=False):
    """The keys of an `http` step, as plain values."""

    query: Mapping[str, Any]
    headers: Mapping[str, Any]
    json: Any
    form: Mapping[str, Any]
    multipart: Mapping[str, Any]
    body: str | bytes | File
    parse: Literal["json", "text", "file"]
    timeout: float
    effect: Literal["read", "write"]


class Connection:
    """The HTTP connection that the step names. Each method gives a `Reply`, which an async function must await."""

    def __init__(self, send: Callable[[str, str, RequestOptions], Any]) -> None:
        self._send = send

    def request(self, method: str, url: str = "", **options: Unpack[RequestOptions]) -> Any:
        if unknown := options.keys() - RequestOptions.__annotations__.keys():
            raise TypeError(f"a request takes no `{min(unknown)}`, only {', '.join(RequestOptions.__annotations__)}")
        return self._send(method, url, options)

    def get(self, url: str = "", **options: Unpack[RequestOptions]) -> Any:
        return self.request("GET", url, **options)

    def post(self, url: str = "", **options: Unpack[RequestOptions]) -> Any:
        return self.request("POST", url, **options)

    def put(self, url: str = "", **options: Unpack[RequestOptions]) -> Any:
        return self.request("PUT", url, **options)

    def patch(self, url: str = "", **options: Unpack[RequestOptions]) -> Any:
        return self.request("PATCH", url, **options)

    def delete(self, url: str = "", **options: Unpack[RequestOptions]) -> Any:
        return self.request("DELETE", url, **options)

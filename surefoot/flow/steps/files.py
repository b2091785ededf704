"""`download` and `upload`."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

from pydantic import model_validator

from surefoot.flow.fields import Identifier, Items, PositiveDuration, Text, refusal, word
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import EffectStep, Expressions

FileFormat: TypeAlias = Annotated[
    Literal["csv", "tsv", "xlsx", "json", "jsonl"], word("csv", "tsv", "xlsx", "json", "jsonl")
]


class _Transfer(EffectStep):
    moves_files: ClassVar[bool] = True

    connection: Identifier
    path: Text
    format: FileFormat | None = None
    timeout: PositiveDuration = 300.0
    """Bounds the whole transfer."""

    def connection_name(self) -> str | None:
        return self.connection


class DownloadStep(_Transfer):
    """Reads a file from an FTP, FTPS or SFTP server: its text, or with `format` its records."""

    type: Literal["download"] = "download"

    def default_effect(self) -> Effect:
        return Effect.READ

    def expressions(self) -> Iterable[Expressions]:
        return [Expressions(("path",), self.path)]


class UploadStep(_Transfer):
    """Writes a file to an FTP, FTPS or SFTP server, so that no reader sees half of it."""

    type: Literal["upload"] = "upload"
    content: Text | None = None
    items: Items | None = None
    """Records, written in `format`. The default format follows from the file's name."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.content is None) == (self.items is None):
            raise ValueError("an upload takes either `content` or `items`")
        if self.format and self.items is None:
            raise refusal("`format` goes with `items`", "format")
        return self

    def default_effect(self) -> Effect:
        return Effect.IDEMPOTENT

    def expressions(self) -> Iterable[Expressions]:
        yield Expressions(("path",), self.path)
        yield Expressions(("content",), self.content, is_sent=True)
        yield Expressions(("items",), self.items, is_sent=True)

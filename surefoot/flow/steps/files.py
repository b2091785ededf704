"""The `download`, `upload`, `list_files` and `move` steps."""

import re
from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from surefoot.flow.fields import (
    AnyCase,
    Identifier,
    Items,
    PlainText,
    PositiveDuration,
    Text,
    is_one_expression,
    refusal,
)
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import EffectStep
from surefoot.flow.tables import ReadOptions, WriteOptions, format_by_suffix, refuse_misfit

FileFormat: TypeAlias = AnyCase[Literal["csv", "tsv", "xlsx", "json", "jsonl"]]


class _Transfer(EffectStep):
    moves_files = True

    connection: Identifier
    """The name of a connection to a file server."""
    path: Text
    """The file's path on the server."""
    timeout: PositiveDuration = 300.0
    """The time limit for the whole transfer."""


class DownloadStep(ReadOptions, _Transfer):
    """Reads a file from a file server. The output is its text, or its records if `format` is set."""

    usual_effect = Effect.READ
    sent_keys = ("path",)

    type: Literal["download"] = "download"
    format: AnyCase[Literal["csv", "tsv", "xlsx", "json", "jsonl", "file"]] | None = None
    """`file` gives a file value as `content`, whatever is in it."""

    @model_validator(mode="after")
    def _require_options_that_fit(self) -> Self:
        refuse_misfit([name for name in self.stated_options() if self.format or name != "encoding"], self.format)
        self.check_types()
        return self


class UploadStep(WriteOptions, _Transfer):
    """Writes a file to a file server, so that no reader sees half of it."""

    usual_effect = Effect.IDEMPOTENT
    sent_keys = ("path", "content", "items")

    type: Literal["upload"] = "upload"
    format: FileFormat | None = None
    """The default follows from the file's name."""
    content: Text | None = None
    """Text, or one expression that gives a file."""
    items: Items | None = None
    """Records, written in `format`. The default format follows from the file's name."""
    columns: list[PlainText] | None = Field(None, min_length=1)
    """The fields to write, in order. The default is all of them."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.content is None) == (self.items is None):
            raise ValueError("an upload takes either `content` or `items`")
        if self.items is None and self.columns:
            raise refusal("`columns` goes with `items`", "columns")
        if self.items is None and self.format == "xlsx":
            raise refusal("`format: xlsx` goes with `items`, since `content` is written as it is", "format")
        return self

    @model_validator(mode="after")
    def _require_options_that_fit(self) -> Self:
        stated = self.format_options()
        if stated and is_one_expression(self.content):
            raise refusal(f"`{stated[0]}` does not apply to `content` that is one expression", stated[0])
        if format := self.format or format_by_suffix(self.path):
            refuse_misfit(stated, format)
        return self

    def format_options(self) -> list[str]:
        """The stated options that need a certain format. Any text in `content` can have an encoding."""
        return [name for name in self.stated_options() if self.content is None or name != "encoding"]


def _written_text(path: str) -> str:
    """A path with `_` in place of each expression."""
    return re.sub(r"\{\{.*?\}\}|\{%.*?%\}", "_", path, flags=re.DOTALL)


def has_wildcard(path: str) -> bool:
    """Brackets alone do not count, since names such as `report[1].csv` are common."""
    return bool({"*", "?"} & set(_written_text(path).rpartition("/")[2]))


def refuse_wildcard_in_folder(path: str, key: str) -> None:
    if "*" in _written_text(path).rpartition("/")[0]:
        raise refusal("only the file's name can have a wildcard, and not its folder", key)


class _FolderStep(EffectStep):
    moves_files = True

    connection: Identifier | None = None
    """Without it, paths are under SUREFOOT_FILES_DIR."""
    timeout: PositiveDuration = 300.0
    """The time limit for each attempt."""


class ListFilesStep(_FolderStep):
    """Lists the files in a folder that match a pattern, in the order of their names."""

    usual_effect = Effect.READ
    sent_keys = ("path",)

    type: Literal["list_files"] = "list_files"
    path: Text
    """Such as `inbox/orders-*.csv`. The name can have `*`, `?` and `[0-9]`."""

    @model_validator(mode="after")
    def _require_one_folder(self) -> Self:
        refuse_wildcard_in_folder(self.path, "path")
        return self


class MoveStep(_FolderStep):
    """Moves or renames a file, and never replaces another."""

    usual_effect = Effect.WRITE
    sent_keys = ("path", "to")

    type: Literal["move"] = "move"
    path: Text
    """The file to move."""
    to: Text
    """The new path, or a folder if it ends in a slash."""

    @model_validator(mode="after")
    def _require_a_write(self) -> Self:
        if self.actual_effect is not Effect.WRITE:
            raise refusal("a move is always a write. It finds out by itself whether it happened", "effect")
        return self

    @property
    def can_verify(self) -> bool:
        return True


class ExportUpload(UploadStep):
    """An export's file. Without `content` or `items`, it holds the records."""

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_records(cls, data: Any) -> Any:
        return {"items": "{{ records }}"} | data if isinstance(data, dict) and "content" not in data else data

    @model_validator(mode="after")
    def _refuse_keys_of_a_step(self) -> Self:
        return self.refuse_step_keys("upload")

"""The `import` step."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator

from surefoot.flow.errors import join_words
from surefoot.flow.fields import AnyCase, Identifier, Items, PlainText, Text, refusal
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import EffectStep, Expressions, Step
from surefoot.flow.steps.files import FileFormat
from surefoot.flow.steps.import_rules import CursorRule, ImportRequest, MaxDeleted
from surefoot.flow.tables import ReadOptions, refuse_misfit
from surefoot.flow.values import KeyPath

SOURCES = ("items", "file", "content", "request")


class ImportStep(ReadOptions, EffectStep):
    """Merges records into a collection."""

    usual_effect = Effect.READ
    moves_files = True

    type: Literal["import"] = "import"
    collection: Identifier
    key: PlainText = "id"
    items: Items | None = None
    file: Text | None = None
    """A file under SUREFOOT_FILES_DIR, or on the `connection`'s server."""
    content: Text | None = None
    """A file or its text, such as a reply's body. Text is read as CSV unless `format` says otherwise."""
    request: ImportRequest | None = None
    """A read whose pages are merged as they arrive."""
    format: FileFormat | None = None
    """The default follows from the file's name."""
    connection: Identifier | None = None
    field_map: dict[str, PlainText] = Field(default_factory=dict)
    """Maps each field of the collection to a field of the source. If it is set, no other fields are imported."""
    cursor: CursorRule | None = None
    """Remembers the greatest value of a field. The source's expressions see it as `cursor`."""
    missing: AnyCase[Literal["keep", "delete"]] = "keep"
    """What becomes of the collection's records that a whole import did not have."""
    max_deleted: MaxDeleted = "10%"
    """If more would be deleted, the import fails and changes nothing."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if sum(getattr(self, key) is not None for key in SOURCES) != 1:
            raise ValueError(f"an import takes exactly one of {join_words((f'`{key}`' for key in SOURCES), 'and')}")
        if self.connection and self.request:
            raise refusal("this goes in `request`", "connection")
        if self.connection and self.file is None:
            raise refusal("`connection` goes with `file`", "connection")
        return self

    @model_validator(mode="after")
    def _require_options_that_fit(self) -> Self:
        if (stated := self.stated_options()) and self.file is None and self.content is None:
            raise refusal(f"`{stated[0]}` goes with `file` or `content`", stated[0])
        if self.format:
            refuse_misfit(stated, self.format)
        self.check_types(self.field_map)
        return self

    @model_validator(mode="after")
    def _require_whole_source_to_delete(self) -> Self:
        if self.deletes and self.cursor:
            raise refusal("with a `cursor`, every unchanged record would be missing. Delete in another step", "missing")
        if "max_deleted" in self.model_fields_set and not self.deletes:
            raise refusal("`max_deleted` goes with `missing: delete`", "max_deleted")
        return self

    @model_validator(mode="after")
    def _share_retry_with_request(self) -> Self:
        """The step's attempts are its request's, so `retry` may be written in either place."""
        if not self.request:
            return self
        if self.is_write:
            raise refusal("an import's request must be a read", "effect")
        if "retry" in self.model_fields_set & self.request.model_fields_set:
            raise refusal("`request` has a `retry` too. Keep one of them", "retry")
        retry = self.retry if "retry" in self.model_fields_set else self.request.retry
        vars(self)["retry"] = vars(self.request)["retry"] = retry
        return self

    @property
    def deletes(self) -> bool:
        return self.missing == "delete"

    @property
    def has_pages(self) -> bool:
        return self.request is not None and self.request.has_pages

    @property
    def source_names(self) -> tuple[str, ...]:
        """The names that only the source's expressions can read."""
        return ("cursor",) if self.cursor else ()

    def calls(self) -> Mapping[KeyPath, Step]:
        return {("request",): self.request} if self.request else {(): self}

    def expressions(self) -> Iterable[Expressions]:
        yield Expressions(("file",), self.file, self.source_names, is_sent=self.connection is not None)
        yield from (Expressions((key,), getattr(self, key), self.source_names) for key in ("items", "content"))
        yield Expressions(("cursor", "per"), self.cursor and self.cursor.per)
        for part in self.request.expressions() if self.request else ():
            yield replace(part, path=("request", *part.path), adds=(*part.adds, *self.source_names))

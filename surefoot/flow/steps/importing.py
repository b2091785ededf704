"""The `import` step."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, model_validator

from surefoot.flow.fields import Identifier, Items, PlainText, Text, refusal
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import EffectStep, Expressions
from surefoot.flow.steps.files import FileFormat
from surefoot.flow.tables import ReadOptions, refuse_misfit


class ImportStep(ReadOptions, EffectStep):
    """Merges records into a collection, all or nothing."""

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
    format: FileFormat | None = None
    """The default follows from the file's name."""
    connection: Identifier | None = None
    field_map: dict[str, PlainText] = Field(default_factory=dict)
    """Maps each field of the collection to a field of the source. If it is set, no other fields are imported."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if sum(source is not None for source in (self.items, self.file, self.content)) != 1:
            raise ValueError("an import takes exactly one of `items`, `file` and `content`")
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

    def expressions(self) -> Iterable[Expressions]:
        yield Expressions(("file",), self.file, is_sent=self.connection is not None)
        yield from (Expressions((key,), getattr(self, key)) for key in ("items", "content"))

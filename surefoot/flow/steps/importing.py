"""The `import` step."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from surefoot.flow import limits
from surefoot.flow.errors import join_words
from surefoot.flow.fields import AnyCase, Duration, Identifier, Items, Pairs, PlainText, Text, refusal
from surefoot.flow.plan import Effect
from surefoot.flow.sql.url import Dialect
from surefoot.flow.steps.base import EffectStep, Expressions, Step
from surefoot.flow.steps.files import FileFormat, has_wildcard, refuse_wildcard_in_folder
from surefoot.flow.steps.import_rules import CursorRule, ImportRequest, MaxDeleted
from surefoot.flow.steps.sql import ParamTypes, SqlStep, require_query
from surefoot.flow.tables import ReadOptions, format_by_suffix, refuse_misfit
from surefoot.flow.values import KeyPath

SOURCES = ("items", "file", "content", "request", "query")


class ImportStep(ReadOptions, EffectStep):
    """Merges records into a collection."""

    usual_effect = Effect.READ
    moves_files = True

    type: Literal["import"] = "import"
    collection: Identifier
    """The collection that the records are merged into."""
    key: PlainText = "id"
    """The field that identifies a record."""
    items: Items | None = None
    """The records, as a list or an expression that gives one."""
    file: Text | None = None
    """A file under SUREFOOT_FILES_DIR, or on the `connection`'s server. Its name can be a pattern, as in `*.csv`."""
    move_to: Text | None = None
    """The folder that each file is moved to once it is imported."""
    stable_for: Duration = 5.0
    """With a pattern or `move_to`, how long a file must stay the same to count as finished."""
    content: Text | None = None
    """A file or its text, such as a reply's body. Text is read as CSV unless `format` says otherwise."""
    request: ImportRequest | None = None
    """A read whose pages are merged as they arrive."""
    query: Annotated[PlainText, AfterValidator(require_query)] | None = None
    """SQL whose rows are merged as they arrive from the `connection`'s database. It runs read-only."""
    params: Pairs = Field(default_factory=dict)
    """The value of each `:name` in `query`."""
    param_types: ParamTypes = Field(default_factory=dict)
    """Which params are `bytes`, given in Base64, or a `time`, given in ISO 8601."""
    format: FileFormat | None = None
    """The default follows from the file's name."""
    connection: Identifier | None = None
    """The name of the connection to the server of `file`, or to the database of `query`."""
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
        if self.connection and self.file is None and self.query is None:
            raise refusal("`connection` goes with `file` or `query`", "connection")
        return self

    @model_validator(mode="after")
    def _require_a_query_that_can_run(self) -> Self:
        if self.query is None:
            if key := min(self.model_fields_set & {"params", "param_types"}, default=None):
                raise refusal(f"`{key}` goes with `query`", key)
        elif not self.connection:
            raise refusal("a query needs a `connection` of `type: sql`", "query")
        elif self.is_write:
            raise refusal("an import's query must be a read", "effect")
        elif self.format:
            raise refusal("`format` goes with `file` or `content`", "format")
        elif self.sql_call and (problem := self.sql_call.problem(Dialect)):
            raise refusal(problem, "query")
        return self

    @property
    def sql_call(self) -> SqlStep | None:
        keys = {key: getattr(self, key) for key in ("connection", "query", "params", "param_types", "retry")}
        return None if self.query is None else SqlStep.model_construct(effect=Effect.READ, **keys)

    @model_validator(mode="after")
    def _require_options_that_fit(self) -> Self:
        if (stated := self.stated_options()) and self.file is None and self.content is None:
            raise refusal(f"`{stated[0]}` goes with `file` or `content`", stated[0])
        if format := self.format or format_by_suffix(self.file or ""):
            refuse_misfit(stated if self.format else self.binding_options(), format)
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
    def _require_keys_that_fit_a_folder(self) -> Self:
        if self.move_to is not None and self.file is None:
            raise refusal("`move_to` goes with `file`", "move_to")
        if "stable_for" in self.model_fields_set and not self.reads_folder:
            raise refusal("`stable_for` goes with a pattern in `file`, or with `move_to`", "stable_for")
        if self.stable_for > limits.STABLE_FOR_SECONDS:
            raise refusal(f"must be at most {limits.STABLE_FOR_SECONDS // 60}m", "stable_for")
        if self.file and self.reads_folder:
            refuse_wildcard_in_folder(self.file, "file")
            if self.deletes:
                raise refusal("with a pattern or `move_to`, a run may see only some of the files, or none", "missing")
            if self.cursor:
                raise refusal("a pattern or `move_to` already imports each file once. Remove the cursor", "cursor")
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
    def reads_folder(self) -> bool:
        return self.file is not None and (self.move_to is not None or has_wildcard(self.file))

    @property
    def deletes(self) -> bool:
        return self.missing == "delete"

    @property
    def can_be_undo(self) -> bool:
        return False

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
        yield Expressions(("move_to",), self.move_to, is_sent=self.connection is not None)
        yield from (Expressions((key,), getattr(self, key), self.source_names) for key in ("items", "content"))
        yield Expressions(("params",), self.params, self.source_names, is_sent=True)
        yield Expressions(("cursor", "per"), self.cursor and self.cursor.per)
        for part in self.request.expressions() if self.request else ():
            yield replace(part, path=("request", *part.path), adds=(*part.adds, *self.source_names))

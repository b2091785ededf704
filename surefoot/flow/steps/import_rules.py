"""The keys `request`, `cursor` and `max_deleted` of an `import` step."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self, TypeAlias

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from surefoot.flow import limits
from surefoot.flow.cursors import Kind
from surefoot.flow.expressions import has_expression
from surefoot.flow.fields import AnyCase, BodyPath, Count, Duration, Model, Text, is_body_path, refusal, require
from surefoot.flow.steps.http import HttpStep
from surefoot.flow.steps.paginate import Paginate
from surefoot.flow.values import Json


class ImportPaginate(Paginate):
    max_pages: Count = Field(limits.IMPORT_PAGES, ge=1, le=limits.IMPORT_PAGES)
    """The most pages that are read."""


class ImportRequest(HttpStep):
    paginate: ImportPaginate | None = None
    """Reads every page of a list."""
    items: BodyPath | None = None
    """Where the list is in a reply that has no pages. The default is the body itself."""

    @model_validator(mode="after")
    def _require_read_of_a_list(self) -> Self:
        if self.is_write:
            raise ValueError("an import's request must be a read. If it changes nothing, add `effect: read`")
        if self.items and self.paginate:
            raise refusal("with `paginate`, this goes in `paginate.items`", "items")
        if self.parse in ("text", "file"):
            raise refusal("must be JSON. Read a file with an `http` step, and import it as `content`", "parse")
        return self.refuse_step_keys("request", owner="an import")


def _fixed_value(value: Json) -> Json:
    if isinstance(value, bool | dict | list) or has_expression(value):
        raise ValueError("must be a number or text. For a computed start, use `cursor or …` in the request")
    return value


class CursorRule(Model):
    field: Annotated[str, require(is_body_path, "must be a field or a path, such as updated_at or meta.version")]
    """The field of a record that grows when it changes."""
    initial: Annotated[Any, AfterValidator(_fixed_value), WithJsonSchema({"type": ["number", "string"]})] = None
    """What `cursor` is until an import has ended. The default is null."""
    overlap: Duration = 0.0
    """How far `cursor` is stepped back, for a source that commits late."""
    compare: AnyCase[Kind] | None = None
    """The default follows from the values."""
    per: Text | None = None
    """Keeps a cursor for each value of this, where the step reads several sources. A loop needs it."""

    @model_validator(mode="after")
    def _refuse_overlap_of_text(self) -> Self:
        if self.overlap and self.compare == "text":
            raise refusal("text cannot be stepped back", "overlap")
        return self


def _count_or_share(value: Json) -> Json:
    share = re.fullmatch(r"(\d+(?:\.\d+)?) ?%", value) if isinstance(value, str) else None
    if not (float(share[1]) <= 100 if share else type(value) is int and value >= 0):
        raise ValueError("must be a whole number of records, or a share such as 10%")
    return value


MaxDeleted: TypeAlias = Annotated[Any, AfterValidator(_count_or_share), WithJsonSchema({"type": ["string", "integer"]})]


def most_deleted(max_deleted: int | str, of: int) -> int:
    return max_deleted if isinstance(max_deleted, int) else int(Decimal(max_deleted.rstrip(" %")) * of / 100)

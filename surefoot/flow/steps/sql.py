"""The `sql` step, and the keys that it shares with an import's `query` and an export's `sql`."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from surefoot.flow.expressions import compile_template, has_expression
from surefoot.flow.fields import AnyCase, Identifier, PositiveDuration, Structure, expressions_in, refusal
from surefoot.flow.plan import Effect
from surefoot.flow.sql.statements import Statement, parse_statement, require_params
from surefoot.flow.sql.url import Dialect
from surefoot.flow.steps.base import EffectStep
from surefoot.flow.values import Json

RECORD_NAMES = ("record", "lookup", "remote_id", "trace_key")  # a batch has a list of each, such as `records`


def require_query(query: Json) -> Json:
    texts = query if isinstance(query, list) else [query]
    if not (texts and all(isinstance(text, str) for text in texts)):
        raise ValueError("must be a statement, or a list of statements")
    if any(map(has_expression, texts)):
        raise ValueError("a query cannot hold an expression. Write `:name` in it, and give the value under `params`")
    return query


def _params(params: Json) -> Json:
    if not (isinstance(params, dict | list) or (has_expression(params) and compile_template(params).is_one_expression)):
        raise ValueError("must be a mapping, a list of mappings, or one expression that gives either")
    return params


Query: TypeAlias = Annotated[Any, AfterValidator(require_query), WithJsonSchema({"type": ["string", "array"]})]
Params: TypeAlias = Annotated[
    Structure, AfterValidator(_params), WithJsonSchema({"type": ["object", "array", "string"]})
]
ParamTypes: TypeAlias = dict[str, AnyCase[Literal["bytes", "time"]]]


class SqlStep(EffectStep):
    """Runs a statement, or a list of them, in one transaction. The output has `rows` and `rowCount`."""

    usual_effect = Effect.WRITE
    sent_keys = ("params",)
    role: ClassVar[str] = "request"

    type: Literal["sql"] = "sql"
    connection: Identifier
    """The name of a connection of `type: sql`."""
    query: Query
    """SQL with a `:name` for each value. It cannot hold an expression."""
    params: Params = Field(default_factory=dict)
    """The value of each `:name`. With a list of mappings, the query runs once for each."""
    param_types: ParamTypes = Field(default_factory=dict)
    """Which params are `bytes`, given in Base64, or a `time`, given in ISO 8601."""
    timeout: PositiveDuration = 30.0
    """After this long the statement is stopped and rolled back."""

    @property
    def sql_call(self) -> Self:
        return self

    @property
    def texts(self) -> list[str]:
        return self.query if isinstance(self.query, list) else [self.query]

    def statements(self, dialect: Dialect) -> tuple[Statement, ...]:
        """Raises ValueError."""
        statements = tuple(parse_statement(text, dialect, is_read=not self.is_write) for text in self.texts)
        if isinstance(self.params, dict) and not any(map(has_expression, self.params)):
            require_params(statements, self.params, all_used=True)
        if unused := self.param_types.keys() - {name for one in statements for name in one.names}:
            raise ValueError(f"`param_types` has `{min(unused)}`, which the query does not use")
        return statements

    def problem(self, dialects: Iterable[Dialect]) -> str | None:
        """Why the query fits none of these."""
        problems = []
        for dialect in dialects:
            try:
                self.statements(dialect)
                return None
            except ValueError as error:
                problems.append(str(error))
        return problems[0]

    @model_validator(mode="after")
    def _require_a_query_that_can_run(self) -> Self:
        if problem := self.problem(Dialect):
            raise refusal(problem, "query")
        return self


class ExportSql(SqlStep):
    """An export's statement. In a `batch`, it runs for each record if `params` reads `record`, and otherwise once."""

    @property
    def reads_one_record(self) -> bool:
        reads = (read for _, text in expressions_in(self.params) for read in compile_template(text).reads)
        return any(read.path[0] in RECORD_NAMES for read in reads)

    @model_validator(mode="after")
    def _refuse_keys_of_a_step(self) -> Self:
        return self.refuse_step_keys("`sql`")


class UpdateSql(ExportSql):
    """The statement for a record that has a remote id. If it matches no row, the record is missing."""

    role = "update"


class DeleteSql(ExportSql):
    """The statement for a record that has left the collection."""

    role = "delete"

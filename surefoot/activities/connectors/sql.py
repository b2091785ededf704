"""The `sql` step, which is also what an export's `sql` sends and an import's `query` reads."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

from surefoot.activities.net.caller import ServerCaller
from surefoot.activities.net.databases.query import Query, SqlDatabase
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import Piece
from surefoot.flow.sql.statements import Statement, require_params
from surefoot.flow.sql.url import Dialect, dialect_of, parse_url
from surefoot.flow.steps import ExportStep
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.sql import RECORD_NAMES, ExportSql, SqlStep
from surefoot.flow.values import Json, as_text, digest, dump_text, kind_of

_FILE_OPTIONS = {"sslrootcert", "sslcert", "sslkey", "ssl_ca", "ssl_cert", "ssl_key"}


class SqlOperation(Operation):
    def __init__(self, context: StepContext[SqlStep]) -> None:
        super().__init__(context)
        step = context.step
        self.timeout, self._connection = step.timeout, context.loaded.flow.connections[step.connection]
        try:
            database = database_of(context, step.connection, self._connection.url or "")
            statements = step.statements(database.url.dialect)
        except ValueError as error:
            raise StepError(Code.CONFIG_ERROR, f"The query cannot run on `{step.connection}`: {error}") from None
        text = ";\n".join(text.strip() for text in step.texts)
        try:
            each = [_used(context, statements, given) for given in _given_for_each_record(context)]
            params = [one for own in each for one in _as_list(own)]
            params = params if each else _used(context, statements, context.evaluate(step.params))
            sizes = [len(_as_list(own)) for own in each]
            self.query = Query(
                database, text, statements, params, not step.is_write, step.param_types, step.role, sizes
            )
            for one in self.query.param_sets:
                self.query.typed(one)
        except ValueError as error:
            raise StepError(Code.EXPRESSION_ERROR, f"`params` cannot be used: {error}") from None

    def limiter(self, default: Connection | None = None) -> Limiter:
        database = self.query.database
        return self._context.limiter(database.name, origin_of_database(database), self._connection)

    def describe(self) -> str:
        return f"SQL {self.query.database.name}: {' '.join(self.query.text.split())}"

    def contents(self) -> str:
        return dump_text(self.query.params) if self.query.params else ""

    def preview(self) -> Preview:
        return Preview("SQL", f"sql://{self.query.database.name}", self.query.to_json())

    async def send(self, deadline: float) -> Json:
        return await self._context.services.databases.run(self.query, deadline)


def _given_for_each_record(context: StepContext[SqlStep]) -> Iterator[Json]:
    """Yields nothing unless this is a batch whose `params` read one record."""
    step, owner, names = context.step, context.vertex.step, context.names
    if isinstance(step, ExportSql) and step.reads_one_record and isinstance(owner, ExportStep) and owner.batch:
        lists = {name: names[f"{name}s"] for name in RECORD_NAMES if f"{name}s" in names}
        for own in zip(*lists.values(), strict=True):
            yield context.evaluate(step.params, **dict(zip(lists, own, strict=True)))


def _used(context: StepContext[SqlStep], statements: Sequence[Statement], given: Json) -> Json:
    """Keeps only the values that the query uses, so that a whole record can be given."""
    used, sets = dict.fromkeys(name for statement in statements for name in statement.names), []
    for one in _as_list(given):
        if not isinstance(one, dict):
            raise ValueError(f"it must give a mapping or a list of mappings, and gave {kind_of(one)}")
        require_params(statements, one)
        sets.append({name: one[name] for name in used})
    context.files.refuse_as_text(sets, "`params`")
    return sets if isinstance(given, list) else sets[0]


def _as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def origin_of_database(database: SqlDatabase) -> str:
    return f"{database.url.dialect}://{digest(str(database.url))}"  # it is stored, and the host may be a secret


def database_of(context: ServerCaller, name: str, field: str) -> SqlDatabase:
    """Raises ValueError."""
    pieces = context.pieces(field)
    if any(piece.null or isinstance(piece.value, dict | list) for piece in pieces):
        raise ValueError("a part of its `url` is null, a list or a mapping")
    authored = {text.strip() for text in (*context.names["secrets"].values(), *context.addresses)}

    def is_written(piece: Piece) -> bool:
        return piece.literal or as_text(piece.value).strip() in authored

    url = parse_url(_join(pieces, is_written))
    context.mask.learn(url.password)
    written = None
    with contextlib.suppress(ValueError):  # the URL with other data shows which of its parts the author chose
        other = [piece if is_written(piece) else piece._replace(value="1") for piece in pieces]
        written = parse_url(_join(other, is_written))
    if url.dialect is Dialect.SQLITE:
        return SqlDatabase(name, url, all(map(is_written, pieces)))
    is_own_host = written is not None and written.host == url.host and url.host != "1"
    from_data = {key for key, _ in set(url.options) - set(written.options if written else ())}
    if from_data & _FILE_OPTIONS or (url.host.startswith("/") and not is_own_host):
        raise ValueError("its `url` came from data, and so cannot name a file or a socket on the worker")
    return SqlDatabase(name, url, is_own_host or url.host in context.trusted_hosts)


def _join(pieces: list[Piece], is_written: Callable[[Piece], bool]) -> str:
    """Escapes a value in the login, and data anywhere, so that it stays one part of the URL."""
    url = ""
    for n, piece in enumerate(pieces):
        text, is_file = as_text(piece.value), dialect_of(url) is Dialect.SQLITE
        is_in_login = not is_file and any(later.literal and "@" in later.value for later in pieces[n + 1 :])
        if piece.literal or "://" not in url or (is_written(piece) and not is_in_login):
            url += text
        else:
            url += quote(text, safe="" if is_in_login else "/" if is_file else ":[]")
    return url

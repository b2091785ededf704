"""Answers a drill's queries from fixtures. Nothing here opens a database."""

import math
import re
import time
from collections.abc import AsyncGenerator, Callable

from surefoot.activities.net.databases.driver import Cause
from surefoot.activities.net.databases.failures import Progress, failure
from surefoot.activities.net.databases.pools import Databases
from surefoot.activities.net.databases.query import Query
from surefoot.drill.calls import Call
from surefoot.drill.fixtures import Reply, parse_or_none
from surefoot.drill.responder import Responder
from surefoot.flow.errors import Code, StepError
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.sql.url import Dialect
from surefoot.flow.steps.sql import SqlStep
from surefoot.flow.values import Json
from surefoot.settings import Settings

_CAUSES = {401: Cause.LOGIN, 404: Cause.NO_ROW, 408: Cause.BUSY, 409: Cause.DUPLICATE, 429: Cause.BUSY}
_SECRET = r"\{\{-?\s*secrets\.(\w+)[^}]*\}\}"


class FakeDatabases(Databases):
    def __init__(self, settings: Settings, responder: Responder, content_of: Callable[[Reply], bytes]) -> None:
        super().__init__(settings)
        self._responder, self._content_of = responder, content_of

    async def run(self, query: Query, deadline: float) -> Json:
        reply = self._responder.answer(Call.of_query(query))
        content = self._content_of(reply)
        if reply.fault == "timeout":
            await self._responder.clock.time_out(math.ceil(deadline - time.time()))
        if reply.fault == "refused":
            raise failure(query, Cause.LOST, "the drill refused it", Progress.CONNECTING)
        if reply.fault or reply.status >= 500:  # at the worst moment, which for a write is its commit
            cause = Cause.TIMEOUT if reply.fault == "timeout" else Cause.LOST
            progress = Progress.RUNNING if query.is_read else Progress.COMMITTING
            raise failure(query, cause, f"the drill's {reply.fault or reply.status}", progress)
        if reply.status >= 300:
            reason = content.decode(errors="replace") or f"the drill's {reply.status}"
            raise failure(query, _CAUSES.get(reply.status, Cause.REFUSED), reason, Progress.RUNNING)
        return _output(parse_or_none(content) if content else {})

    async def stream(self, query: Query, deadline: float) -> AsyncGenerator[list[Json], None]:
        if rows := (await self.run(query, deadline)).get("rows"):
            yield rows


def _output(body: Json) -> Json:
    if isinstance(body, dict) and list(body) == ["each"] and isinstance(body["each"], list):  # a recorded batch
        return body
    given = {"rows": body} if isinstance(body, list) else body
    if isinstance(given, dict) and given.keys() <= {"rows", "rowCount"}:
        rows = given.get("rows", [])
        if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
            return {"rows": rows, "rowCount": given.get("rowCount", len(rows))}
    message = "The fixture of a query must have a list of rows as its `body`, or a mapping with `rows` and `rowCount`"
    raise StepError(Code.CONFIG_ERROR, message, "Fix it in the fixtures file.")


def fake_url_secrets(loaded: LoadedFlow) -> dict[str, str]:
    """For a secret that is a database's whole URL, or its port. The URL has a dialect that the queries fit."""
    calls = [call.sql_call for vertex in loaded.graph.vertices.values() for call in vertex.step.calls().values()]
    made = {}
    for name, connection in loaded.flow.connections.items():
        if whole := re.match(rf"\s*{_SECRET}", connection.url or ""):
            own = [call for call in calls if isinstance(call, SqlStep) and call.connection == name]
            fitting = (one for one in Dialect if not any(call.problem([one]) for call in own))
            dialect = next(fitting, Dialect.POSTGRESQL)
            made[whole[1]] = f"{dialect}://{'/' * (dialect is Dialect.SQLITE)}stand-in.invalid"
        made |= dict.fromkeys(re.findall(rf":{_SECRET}(?=/|$)", connection.url or ""), "54321")
    return {name: value for name, value in made.items() if name in loaded.graph.secret_names}

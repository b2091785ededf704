"""Tries a connection with no write, through the code that steps use."""

import time
from dataclasses import replace
from typing import NamedTuple

from surefoot.activities.connectors.email import mail_server_of
from surefoot.activities.connectors.files.remote import file_server_of, origin_of_server
from surefoot.activities.connectors.sql import database_of, origin_of_database
from surefoot.activities.net.authenticator import authenticator_for, fetches_token
from surefoot.activities.net.databases.query import Query, SqlDatabase
from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.http.escaping import url_text
from surefoot.activities.net.http.exchange import exchange
from surefoot.activities.net.http.rate_limits import is_rate_limit
from surefoot.activities.net.http.request import build_request, parse_url
from surefoot.activities.net.http.statuses import status_message
from surefoot.activities.net.standalone import Standalone
from surefoot.activities.net.transport import origin_of
from surefoot.activities.runtime.services import Services
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import Piece
from surefoot.flow.folders import Pattern
from surefoot.flow.sql.statements import parse_statement
from surefoot.flow.sql.url import Dialect
from surefoot.flow.steps.connection import Connection, Probe
from surefoot.flow.steps.http import Request

_SECONDS = 15.0
_NO_SUCH_FILE = Pattern.of([Piece("surefoot-connection-test", True, False)])
_ADD_PROBE = "To be sure, give the connection a `probe` with the `url` of a read that needs the login."
_LOGIN_HINT = "Check `auth`, `headers` and the secrets that they read, and what the credential may do."


class Finding(NamedTuple):
    """Nothing has failed. With a `doubt`, which is a hint, the connection has not been shown to work either."""

    message: str
    doubt: str = ""


async def try_connection(services: Services, caller: Standalone, name: str, connection: Connection) -> Finding:
    """Raises StepError. It passes the limiter by, so that it can tell whether a connection that is down is back."""
    deadline = time.time() + _SECONDS
    if connection.type == "sql":
        return await _try_database(services, _database(caller, name, connection), deadline)
    if connection.type == "smtp":
        await services.mailer.log_in(server := mail_server_of(caller, connection), deadline)
        return Finding(f"{server} took the {'login' if connection.username else 'connection'}. No email was sent")
    if connection.file_server:
        return await _try_file_server(services, file_server_of(caller, connection), deadline)
    return await _try_api(caller, connection)


def limiter_origin(caller: Standalone, name: str, connection: Connection) -> str | None:
    """The origin under which steps keep the connection's limiter. None if each step names its own. Raises StepError."""
    if connection.type == "sql":
        return origin_of_database(_database(caller, name, connection))
    if connection.type != "http":
        return origin_of_server((file_server_of if connection.file_server else mail_server_of)(caller, connection))
    if not connection.base_url:
        return None
    base = parse_url(url_text(caller.pieces(connection.base_url), allow_empty_segments=True))
    return "{}://{}:{}".format(*origin_of(base))


async def _try_api(caller: Standalone, connection: Connection) -> Finding:
    probe = connection.probe or Probe()
    if not (connection.base_url or connection.probe):
        if not (connection.auth and fetches_token(connection.auth)):
            return Finding("Nothing was sent, since it has neither a `base_url` nor a `probe`", _ADD_PROBE)
        await authenticator_for(caller, connection).prepare(_SECONDS)
        return Finding("It has a token. The API was not called, since it has no `base_url`", _ADD_PROBE)
    request = Request.model_construct(url=probe.url, method=probe.method)
    outgoing = replace(build_request(caller, request, connection), role="probe")
    if authenticator := outgoing.active_authenticator:
        await authenticator.prepare(_SECONDS)
    reply = await exchange(caller, outgoing, time.time() + probe.timeout, is_read=True)
    status = reply.response.status_code
    message = f"{outgoing.describe()} was answered with {status_message(status)}"
    if is_rate_limit(reply.response):
        return Finding(message, "The API can be reached, and is limiting requests. Try again later.")
    if reply.response.is_success:
        return Finding(message)
    if not (connection.probe or status == 401 or status >= 500):  # many APIs have nothing at their base
        return Finding(f"{message}, which does not tell whether the login is right", _ADD_PROBE)
    if status in (401, 403):
        raise StepError(Code.CREDENTIAL_ERROR, message, _LOGIN_HINT)
    hint = "The fault is at the API's end. Try again later." if status >= 500 else "Check `base_url` and `probe`."
    raise StepError(Code.HTTP_ERROR, message, reply.unfollowed or hint)


def _database(caller: Standalone, name: str, connection: Connection) -> SqlDatabase:
    try:
        return database_of(caller, name, connection.url or "")
    except ValueError as error:
        raise StepError(Code.CONFIG_ERROR, f"The connection cannot be used: {error}") from None


async def _try_database(services: Services, database: SqlDatabase, deadline: float) -> Finding:
    url = database.url
    would_create = url.dialect is Dialect.SQLITE and dict(url.options).get("mode") == "rwc"
    if would_create and not (services.settings.files_dir / url.name).exists():
        return Finding(f"There is no file {url.name} yet", "The first step that uses the connection creates it.")
    statement = parse_statement("SELECT 1", url.dialect, is_read=True)
    await services.databases.run(Query(database, "SELECT 1", [statement], {}, is_read=True), deadline)
    return Finding("The database answered a query")


async def _try_file_server(services: Services, server: FileServer, deadline: float) -> Finding:
    is_bucket = server.type == "s3"  # it has no login, so only a request tries its keys
    if not is_bucket:
        await services.file_servers.log_in(server, deadline)
    try:
        await services.file_servers.list(server, _NO_SUCH_FILE, deadline)
    except StepError as error:
        if is_bucket and "AccessDenied" not in error.message:
            raise
        doubt = "That does no harm if the account is meant only for certain folders, or only for uploads."
        return Finding(f"The login was taken, but the listing of its top folder failed. {error.message}", doubt)
    return Finding(f"{server} took the login, and listed its top folder")

"""Turns a reply that is not a success into an error, which says whether the request was applied and may be retried."""

import re
from dataclasses import replace

import httpx

from surefoot.activities.net.caller import Caller
from surefoot.activities.net.http.rate_limits import is_rate_limit, retry_after
from surefoot.activities.net.http.reply import Reply
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.expressions import is_true
from surefoot.flow.plan import Effect
from surefoot.flow.retry import Retry
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json

_HINTS = {
    400: "The API refused the request. Its reply says why: see `surefoot runs logs`.",
    403: "The credential is not allowed to do this. Check its scopes or permissions.",
    404: "Check the URL and the ids in it. If absence is expected, use `on_error: continue` and a `path`.",
    405: "The API does not take this method at this URL.",
    409: "The API already has this, or it has changed since it was read.",
    413: "Send less at a time.",
    422: "The API refused the data. Its reply says why: see `surefoot runs logs`.",
    429: "Send less often, or lower `concurrency`. A write is retried after this only with `retry: {statuses: [429]}`.",
}
_KEY_IN_USE = re.compile(
    rb"key[ _-](is[ _-])?(already[ _-])?in[ _-]use|idempotency[ _-](error|conflict)", re.IGNORECASE
)
_IN_PROGRESS = re.compile(rb"in[ _-]progress|being processed|still process|outstanding", re.IGNORECASE)
_SERVER_HINT = "The fault is at the API's end. Resume the run later, or allow more time with `retry`."


def reply_error(
    caller: Caller, connection: Connection | None, reply: Reply, output: dict[str, Json], retry: Retry, effect: Effect
) -> StepError | None:
    """Returns None for a success. A rate limit is treated as a 429, whatever status it came with."""
    is_limited = is_rate_limit(reply.response) or _says_rate_limited(caller, connection, reply, output)
    return status_error(reply, output, retry, effect, is_limited=is_limited)


def status_error(
    reply: Reply, output: dict[str, Json], retry: Retry, effect: Effect, *, is_limited: bool
) -> StepError | None:
    response = reply.response
    if response.is_success and not is_limited:
        return None
    status, advice = 429 if is_limited else response.status_code, _retry_advice(output)
    is_covered = retry.covers(status, effect) or (response.status_code == 403 and retry.covers(403, effect))
    # Whatever answers a read, nothing was applied. After a 303, the status is not that of the write itself.
    is_own_status = effect is Effect.READ or not reply.after_see_other
    was_refused = is_own_status and (400 <= status < 500 or (is_covered and effect is Effect.WRITE))
    may_pass = is_covered if advice is None or status == 401 else advice
    return StepError(
        Code.CREDENTIAL_ERROR if status == 401 else Code.HTTP_ERROR,
        status_message(status) if status == response.status_code else f"Rate limited ({response.status_code})",
        reply.unfollowed or _HINTS.get(status, _SERVER_HINT if status >= 500 else ""),
        recourse=(Recourse.NOT_APPLIED if was_refused else Recourse.TRANSIENT) if may_pass else None,
        maybe_applied=not was_refused,
        retry_after=retry_after(response, is_limited=is_limited),
        output=output,
        is_replayed=response.headers.get("idempotent-replayed", "").lower() == "true",
        is_final=advice is False,
        is_rate_limit=is_limited,
    )


def _says_rate_limited(caller: Caller, connection: Connection | None, reply: Reply, output: dict[str, Json]) -> bool:
    """The condition sees every reply on the connection, so a field that a reply does not have makes it false."""
    if connection is None or connection.rate_limited_when is None:
        return False
    try:
        return is_true(caller.evaluate(connection.rate_limited_when, response=output))
    except StepError as error:
        if error.is_missing_value or not reply.response.is_success:
            return False
        raise replace(error, maybe_applied=True, output=output) from None


def _retry_advice(output: dict[str, Json]) -> bool | None:
    """Whether the API says that the same request could get another answer."""
    return {"true": True, "false": False}.get(output.get("headers", {}).get("stripe-should-retry", "").lower())


def key_in_use(reply: Reply, output: dict[str, Json], *, is_repeat: bool) -> StepError | None:
    """A 409 means that an earlier request with the key is still in progress, if this is a repeat or it says so."""
    if reply.response.status_code != 409:
        return None
    body = reply.content
    if not (is_repeat or _KEY_IN_USE.search(body) or (b"idempoten" in body.lower() and _IN_PROGRESS.search(body))):
        return None
    message = f"{status_message(409)}: a request with this idempotency key may still be in progress"
    hint = "Resume the run later. It asks again with the same key."
    recourse = None if _retry_advice(output) is False else Recourse.TRANSIENT
    error = StepError(Code.HTTP_ERROR, message, hint, recourse, retry_after=retry_after(reply.response), output=output)
    return replace(error, maybe_applied=True, is_in_progress=True)


def status_message(status: int) -> str:
    return f"{httpx.codes.get_reason_phrase(status) or 'HTTP error'} ({status})"

"""Decides what an SMTP failure means: whether the message may have been taken, and whether to try again."""

import ssl

from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.send_failures import describe_cause
from surefoot.flow.errors import Code, Recourse, StepError

_LOGIN_CODES = (530, 534, 535, 538)
_TRUST_HINT = "If the server is the right one and has a private authority, put that in the connection's `certificate`."
_REACH_HINT = "Check `host`, `port` and `tls`, and that the server is up. Port 465 needs `tls: implicit`."


def refused(server: FileServer, what: str, code: int, reply: str) -> StepError:
    """For a reply of 4xx or 5xx, which proves that the message was not taken."""
    recourse = Recourse.NOT_APPLIED if code < 500 else None
    kind = Code.CREDENTIAL_ERROR if code in _LOGIN_CODES else Code.SMTP_ERROR
    message, output = f"{server} refused {what}: {code} {reply}", {"code": code, "reply": reply}
    return StepError(kind, message, "", recourse, output=output, is_outage=code < 500)


def lost(server: FileServer, error: Exception, *, has_left: bool) -> StepError:
    """For a connection that failed, broke off, fell silent, or answered with something other than SMTP."""
    cause = error.__cause__ if isinstance(error.__cause__, ssl.SSLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return StepError(
            Code.NETWORK_ERROR, f"The certificate of {server} is not trusted: {cause.verify_message}", _TRUST_HINT
        )
    is_late = isinstance(error, TimeoutError)
    code, reason = (Code.TIMEOUT, "no reply in time") if is_late else (Code.NETWORK_ERROR, describe_cause(cause))
    if has_left:
        message = f"{server} did not confirm the message: {reason}"
        return StepError(code, message, "", Recourse.TRANSIENT, maybe_applied=True)
    return StepError(code, f"The message was not sent to {server}: {reason}", _REACH_HINT, Recourse.NOT_APPLIED)

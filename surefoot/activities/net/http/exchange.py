"""Sends a request with its credentials, and follows its redirects."""

from dataclasses import replace

import httpx

from surefoot.activities.net.caller import Caller
from surefoot.activities.net.dry_guard import require_real_run
from surefoot.activities.net.http.reply import Reply
from surefoot.activities.net.http.reply_bodies import with_body
from surefoot.activities.net.http.request import Outgoing, parse_url
from surefoot.activities.net.transport import origin_of
from surefoot.flow import limits
from surefoot.flow.errors import Recourse, StepError


async def exchange(caller: Caller, outgoing: Outgoing, deadline: float, *, is_read: bool) -> Reply:
    if not is_read:
        require_real_run()
    after_see_other, hops = False, 0
    while True:
        try:
            if authenticator := outgoing.active_authenticator:
                response, content = await authenticator.send(outgoing.to_raw(), deadline, is_read=is_read)
            else:
                response, content = await caller.send(outgoing.to_raw(), deadline)
        except StepError as error:
            if hops == 0:  # only a failure of the first hop can prove that nothing was sent
                raise
            raise replace(error, maybe_applied=True, recourse=error.recourse and Recourse.TRANSIENT) from None
        reply = Reply(response, content, outgoing.url, after_see_other)
        if not response.has_redirect_location:
            return await with_body(caller, outgoing, reply)
        following = _follow(caller, outgoing, response, is_read or after_see_other, hops := hops + 1)
        if isinstance(following, str):
            return await with_body(caller, outgoing, replace(reply, unfollowed=following))
        outgoing, after_see_other = following, after_see_other or response.status_code == 303


def _follow(caller: Caller, outgoing: Outgoing, response: httpx.Response, is_read: bool, hops: int) -> Outgoing | str:
    """Returns the next request, or the reason why the redirect is not followed."""
    status = response.status_code
    if hops > limits.REDIRECTS:
        return f"The API redirected more than {limits.REDIRECTS} times."
    if status in (301, 302) and not is_read:
        return "A write does not follow this redirect. Put the address from the reply's `location` header in `url`."
    try:
        url = parse_url(response.headers["location"], outgoing.url)
    except StepError:
        return "The reply's `location` header is not a web address."
    if (status == 303 and outgoing.method != "HEAD") or (status in (301, 302) and outgoing.method == "POST"):
        headers = {name: header for name, header in outgoing.headers.items() if name != "content-type"}
        return replace(outgoing, method="GET", url=url, headers=headers, content=None, stream=None)
    if origin_of(url) != origin_of(outgoing.url) and holds_secret(caller, outgoing):
        return "The redirect leads to another origin, and the request's body holds a secret."
    return replace(outgoing, url=url)


def holds_secret(caller: Caller, outgoing: Outgoing) -> bool:
    body = (outgoing.content or b"").decode()
    return caller.mask.apply(body) != body or bool(outgoing.stream and outgoing.stream.holds_secret)

"""Authenticates a request by token or session cookie, and checks the user's rights."""

import hmac
from enum import Enum
from typing import Annotated, TypeAlias, cast

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from surefoot.exceptions import UnauthorizedError
from surefoot.flow import values
from surefoot.server.web import client_of
from surefoot.store.actors import Actor, Via
from surefoot.store.users import Role, User

SESSION_COOKIE, CSRF_HEADER = "surefoot_session", "X-CSRF-Token"
bearer = HTTPBearer(auto_error=False, description="A token from `surefoot users add`.")


class Right(Enum):
    """What a route requires. The value names the roles that have the right, for messages."""

    VIEW = "every role"
    EDIT_RETRY_DATA = "admin, manage, and monitor with the grant"
    MANAGE = "admin and manage"
    ADMINISTER = "admin"

    def is_held_by(self, user: User) -> bool:
        if self is Right.VIEW or (self is Right.EDIT_RETRY_DATA and user.can_edit_retry_data):
            return True
        return user.role is Role.ADMIN or (user.role is Role.MANAGE and self is not Right.ADMINISTER)


def csrf_token(session: str) -> str:
    return values.digest("csrf", session)


async def _authenticate(request: Request) -> User:
    client, given = await client_of(request), await bearer(request)
    if user := given and await client.users.with_token(given.credentials):
        return user
    session = "" if given else request.cookies.get(SESSION_COOKIE, "")
    if not (user := await client.users.with_session(session) if session else None):
        raise UnauthorizedError("Send a token from `surefoot users add`, as `Authorization: Bearer …`")
    # Any site can make a browser send the cookie, but only our own pages know the CSRF token.
    proof = request.headers.get(CSRF_HEADER, "")
    if request.method != "GET" and not hmac.compare_digest(proof.encode(), csrf_token(session).encode()):
        raise HTTPException(403, "This page is from an earlier sign-in, or from another site. Reload it")
    return user


async def authorize(request: Request, right: Right) -> Actor:
    user = request.state.user = await _authenticate(request)
    if not right.is_held_by(user):
        raise HTTPException(403, f"This is for {right.value}, and {user.name} has the role {user.role}")
    return Actor(user.name, Via.API if await bearer(request) else Via.CONSOLE)


async def _caller(request: Request) -> User:
    return cast(User, request.state.user)


Caller: TypeAlias = Annotated[User, Depends(_caller)]

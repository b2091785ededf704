"""Who is asking, and whether they may."""

import hmac
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Annotated, TypeAlias

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from surefoot.exceptions import UnauthorizedError
from surefoot.flow import values
from surefoot.server.web import TheClient
from surefoot.store.users import Role, User

SESSION_COOKIE, CSRF_HEADER = "surefoot_session", "X-CSRF-Token"
_bearer = HTTPBearer(auto_error=False, description="A token from `surefoot users add`.")


class Right(Enum):
    """The value says who has it."""

    LOOK = "every role"
    EDIT_RETRY_DATA = "admin, manage, and monitor with the grant"
    MANAGE = "admin and manage"
    ADMINISTER = "admin"

    def is_held_by(self, user: User) -> bool:
        if self is Right.LOOK or (self is Right.EDIT_RETRY_DATA and user.can_edit_retry_data):
            return True
        return user.role is Role.ADMIN or (user.role is Role.MANAGE and self is not Right.ADMINISTER)


def csrf_token(session: str) -> str:
    return values.digest("csrf", session)


async def _caller(
    client: TheClient, request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> User:
    if user := given and await client.users.with_token(given.credentials):
        return user
    session = "" if given else request.cookies.get(SESSION_COOKIE, "")
    if not (user := await client.users.with_session(session) if session else None):
        raise UnauthorizedError("Send a token from `surefoot users add`, as `Authorization: Bearer …`")
    # Any site can make a browser send the cookie, but only our own pages know this.
    proof = request.headers.get(CSRF_HEADER, "")
    if request.method != "GET" and not hmac.compare_digest(proof.encode(), csrf_token(session).encode()):
        raise HTTPException(403, "This page is from an earlier sign-in, or from another site. Reload it")
    request.state.user = user
    return user


Caller: TypeAlias = Annotated[User, Depends(_caller)]


def require(right: Right) -> Callable[[User], Awaitable[None]]:
    async def check(user: Caller) -> None:
        if not right.is_held_by(user):
            raise HTTPException(403, f"This is for {right.value}, and {user.name} has the role {user.role}")

    return check

"""Sends one email over one SMTP connection."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple, cast

import aiosmtplib

from surefoot.activities.net.address_guard import AllowList
from surefoot.activities.net.dry_guard import require_real_run
from surefoot.activities.net.file_servers import tcp
from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.mail.failures import lost, refused
from surefoot.activities.net.mail.message import Email
from surefoot.activities.net.tls import tls_context
from surefoot.flow.errors import Code, StepError
from surefoot.flow.mailboxes import one_line

_QUIT_SECONDS = 1


class Receipt(NamedTuple):
    reply: str
    refused: dict[str, str]  # the recipients that the server refused for good, each with its reply


class Mailer:
    def __init__(self, allow_hosts: Iterable[str]) -> None:
        self._allowed = AllowList(allow_hosts)

    async def send(self, server: FileServer, email: Email, contents: Sequence[bytes], deadline: float) -> Receipt:
        require_real_run()
        data = await asyncio.to_thread(email.to_bytes, contents)
        async with (session := _Session(server, deadline)).opened(self._allowed):
            return await session.send(email, data)

    async def log_in(self, server: FileServer, deadline: float) -> None:
        async with _Session(server, deadline).opened(self._allowed):
            pass


class _Session:
    def __init__(self, server: FileServer, deadline: float) -> None:
        self._server, self._deadline = server, deadline
        self._smtp = aiosmtplib.SMTP(hostname=server.host, timeout=None, start_tls=False)
        self._offered, self._has_left = "the connection", False

    async def send(self, email: Email, data: bytes) -> Receipt:
        not_taken = await self._address(email, len(data))
        return Receipt(await self._transmit(data), not_taken)

    @contextlib.asynccontextmanager
    async def opened(self, allowed: AllowList) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._deadline - time.time()):
                await self._open(allowed)
                yield
            with contextlib.suppress(aiosmtplib.SMTPException, OSError):  # any message has been taken
                await self._smtp.quit(timeout=_QUIT_SECONDS)
        except (aiosmtplib.SMTPException, OSError) as error:
            if isinstance(error, aiosmtplib.SMTPResponseException) and 400 <= error.code < 600:
                raise refused(self._server, self._offered, error.code, _readable(error.message)) from None
            raise lost(self._server, error, has_left=self._has_left) from None
        finally:
            self._abort()

    def _abort(self) -> None:
        """Closing would go on sending what is buffered, after the step has been given up."""
        if transport := self._smtp.transport:
            cast(asyncio.Transport, transport).abort()

    async def _open(self, allowed: AllowList) -> None:
        smtp, settings = self._smtp, self._server.settings
        is_plain = settings["tls"] == "none"
        context = None if is_plain else await asyncio.to_thread(tls_context, settings["certificate"] or None, None)
        connected = await tcp.connect(self._server, allowed)
        await smtp.connect(sock=connected, use_tls=settings["tls"] == "implicit", tls_context=context)
        await self._greet()
        if settings["tls"] == "starttls":
            if not smtp.supports_extension("starttls"):
                hint = "Check the port. Only for a server on a network that you trust, set `tls: none`."
                raise StepError(Code.CONFIG_ERROR, f"{self._server} does not offer STARTTLS, so nothing was sent", hint)
            await smtp.starttls()
            await self._greet()
        if settings["username"]:
            if not smtp.supported_auth_methods:
                hint = "Check `tls` and the port, or leave out `username`."
                raise StepError(Code.CONFIG_ERROR, f"{self._server} offers no login by password", hint)
            self._offered = "the login"
            await smtp.login(settings["username"], settings["password"])

    async def _greet(self) -> None:
        try:
            await self._smtp.ehlo()
        except aiosmtplib.SMTPHeloError as error:
            if error.code < 500:
                raise
            await self._smtp.helo()  # as RFC 5321 asks, for a server without extensions

    async def _address(self, email: Email, size: int) -> dict[str, str]:
        """A recipient that is refused for now stops it for all, so that a retry gives nobody a second copy."""
        smtp, not_taken = self._smtp, {}
        if email.needs_utf8 and not smtp.supports_extension("smtputf8"):
            raise StepError(Code.SMTP_ERROR, f"{self._server} takes only addresses with ASCII before the @")
        options = ["SMTPUTF8"] * email.needs_utf8 + [f"SIZE={size}"] * smtp.supports_extension("size")
        self._offered = f"a message from {email.sender.address}"
        await smtp.mail(email.sender.address, options=options, encoding="utf-8")
        for address in (recipients := email.recipients):
            self._offered = f"the recipient {address}"
            try:
                await smtp.rcpt(address, encoding="utf-8")
            except aiosmtplib.SMTPRecipientRefused as error:
                not_taken[address] = f"{error.code} {_readable(error.message)}"
                if error.code < 500 or len(not_taken) == len(recipients):
                    self._offered = "every recipient" if error.code >= 500 and recipients[1:] else self._offered
                    raise
        return not_taken

    async def _transmit(self, data: bytes) -> str:
        """The library's own `data` would not tell a reply that is lost before the message from one lost after it."""
        self._offered = "the message"
        _require(await self._smtp.execute_command(b"DATA"), 354)
        data = re.sub(rb"(?m)^\.", b"..", data.removesuffix(b"\r\n")) + b"\r\n.\r\n"
        if time.time() >= self._deadline:  # a frozen worker can wake after it was given up
            raise TimeoutError
        if (protocol := self._smtp.protocol) is None:
            raise ConnectionResetError("the connection was lost")
        protocol.write(data)
        self._has_left = True
        return _readable(_require(await protocol.read_response(), 250))


def _require(response: aiosmtplib.SMTPResponse, code: int) -> str:
    if response.code != code:
        raise aiosmtplib.SMTPDataError(response.code, response.message)
    return response.message


def _readable(reply: str) -> str:
    return one_line(reply.encode(errors="replace").decode())

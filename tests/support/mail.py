"""A mail server, which is aiosmtpd with replies that a test can script."""

import asyncio
import contextlib
import email
import email.policy

from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.tls import server_context

PASSWORD = "mail-pa55word-of-the-test"
HANG_UP, SILENCE = "hang up", "silence"


class MailServer:
    """`script` has replies for a recipient's address, for DATA, for the `message` and for QUIT. Each is used once."""

    def __init__(self):
        self.script, self.taken, self.offered, self.logins = {}, [], [], []

    @property
    def messages(self):
        return [parse(envelope.content) for envelope in self.taken]

    @contextlib.asynccontextmanager
    async def serve(self, tls="none", host="127.0.0.1"):
        def session():
            starttls = server_context() if tls == "starttls" else None
            options = {"authenticator": self._log_in, "auth_require_tls": False, "enable_SMTPUTF8": True}
            return _Session(self, hostname="mail.test", tls_context=starttls, **options)

        implicit = server_context() if tls == "implicit" else None
        async with await asyncio.get_running_loop().create_server(session, host, 0, ssl=implicit) as server:
            self.port = server.sockets[0].getsockname()[1]
            yield self

    def _log_in(self, server, session, envelope, mechanism, given):
        self.logins.append(given.login)
        return AuthResult(success=given.password.decode() == PASSWORD, handled=False)

    async def reply(self, session, key, usual):
        reply = self.script[key].pop(0) if self.script.get(key) else usual
        if reply == HANG_UP:
            session.transport.abort()
        if reply in (HANG_UP, SILENCE):
            await asyncio.Event().wait()
        return reply

    async def handle_RCPT(self, server, session, envelope, address, options):
        if (reply := await self.reply(server, address, "250 OK")) == "250 OK":
            envelope.rcpt_tos.append(address)
        return reply

    async def handle_DATA(self, server, session, envelope):
        self.offered.append(parse(envelope.content))
        if (reply := await self.reply(server, "message", "250 queued")).startswith("250"):
            self.taken.append(envelope)
        return reply

    async def handle_QUIT(self, server, session, envelope):
        return await self.reply(server, "QUIT", "221 Bye")


class _Session(SMTP):
    async def smtp_DATA(self, arg):
        await self.event_handler.reply(self, "DATA", None)
        await super().smtp_DATA(arg)


def parse(content):
    return email.message_from_bytes(content, policy=email.policy.default)

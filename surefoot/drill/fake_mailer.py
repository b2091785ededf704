"""Answers a drill's emails from fixtures, whose statuses have their HTTP meaning. Nothing here opens a socket."""

import math
import time
from collections.abc import Sequence

from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.mail.failures import lost, refused
from surefoot.activities.net.mail.message import Email
from surefoot.activities.net.mail.smtp import Mailer, Receipt
from surefoot.drill.calls import Call
from surefoot.drill.responder import Responder
from surefoot.flow.values import as_text


class FakeMailer(Mailer):
    def __init__(self, responder: Responder) -> None:
        self._responder = responder

    async def send(self, server: FileServer, email: Email, contents: Sequence[bytes], deadline: float) -> Receipt:
        reply = self._responder.answer(Call.of_email(server, email))
        if reply.fault == "timeout":
            await self._responder.clock.time_out(math.ceil(deadline - time.time()))
            raise lost(server, TimeoutError(), has_left=True)
        if reply.fault:
            raise lost(server, ConnectionError(f"the drill's {reply.fault}"), has_left=reply.fault != "refused")
        if reply.status >= 300:
            code = 535 if reply.status == 401 else 451 if reply.status in (408, 429) or reply.status >= 500 else 550
            raise refused(server, "the message", code, as_text(reply.body or f"the drill's {reply.status}"))
        body = reply.body if isinstance(reply.body, dict) else {}
        not_taken = body["refused"] if isinstance(body.get("refused"), dict) else {}
        return Receipt(as_text(body.get("reply", "OK")), not_taken)

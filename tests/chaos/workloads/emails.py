"""Emails, to a server that takes each and answers a little later."""

import asyncio
from collections import Counter

from tests.chaos.vendor import Caller
from tests.chaos.workloads.deliveries import Delivered
from tests.support.mail import MailServer, parse


class _Server(MailServer):
    def __init__(self, vendor):
        super().__init__()
        self.applied, self._vendor = Counter(), vendor

    async def handle_DATA(self, server, session, envelope):
        id, *caller = parse(envelope.content).get_content().split()
        self.applied[id] += 1
        with self._vendor.answering(Caller(*caller, is_inline=False)):
            await asyncio.sleep(0.4)
        return "250 queued"


class Email(Delivered):
    name = "email"
    may_be_unknown, is_timed = True, False
    text = """
        HOOK
        connections: {mail: {type: smtp, host: 127.0.0.1, port: PORT, tls: none}}
        steps:
          send:
            {type: email, connection: mail, from: shop@example.com, to: buyer@example.com, subject: Order,
             text: "SUBJECT NAME RUN {{ secrets.WORKER }}", timeout: 3s, RETRY}
        """

    async def set_up(self, scene):
        self._server = await scene.stack.enter_async_context(_Server(scene.vendor).serve())
        await scene.client.flows.deploy(self.flow(scene, PORT=str(self._server.port)))

    def applied(self, scene):
        return self._server.applied

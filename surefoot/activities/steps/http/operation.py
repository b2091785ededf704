"""One attempt of an `http` step."""

import asyncio
import base64
import time
import uuid
from dataclasses import replace
from urllib.parse import unquote

from surefoot.activities.net.http.decoding import unreadable
from surefoot.activities.net.http.exchange import exchange
from surefoot.activities.net.http.rate_limits import retry_after
from surefoot.activities.net.http.reply import Reply, read_output, require_text_for
from surefoot.activities.net.http.reply_bodies import SLOW_TO_READ_BYTES
from surefoot.activities.net.http.request import Header, build_request, header_value
from surefoot.activities.net.http.statuses import key_in_use
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.http_call import HttpCall
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.expressions import has_expression, is_true, noting_nulls
from surefoot.flow.masking import url_credentials
from surefoot.flow.plan import Effect
from surefoot.flow.steps import HttpStep, ImportStep
from surefoot.flow.steps.http import IdempotencyKey
from surefoot.flow.undoing import key_in_generation
from surefoot.flow.values import Json, as_text, digest, dump_text


class HttpOperation(HttpCall):
    lists_attempts = True

    def __init__(self, context: StepContext[HttpStep]) -> None:
        super().__init__(context)
        self._step = step = context.step
        self._outgoing = build_request(context, step, self._connection)
        self.url, self.timeout, self._has_tried = str(self._outgoing.url), step.timeout, False
        self.method = self._outgoing.method
        if step.idempotency_key:
            self._add_key(step.idempotency_key)
        if step.verify:
            self._question = build_request(context, step.verify, self._connection)
            self.verify_after = step.verify.after
        self._learn_url_credentials()

    def _learn_url_credentials(self) -> None:
        """So that they are masked where a reply echoes them. What differs from record to record is left to be data."""
        context, step = self._context, self._step
        if not (found := list(url_credentials(self.url, if_unsure=True))):
            return
        written = dump_text([step.url, step.query, self._connection and self._connection.base_url])
        own = context.vertex.step
        is_sent_once = step is (own.request if isinstance(own, ImportStep) else own) and not context.call.scope
        sure = set(url_credentials(self.url, if_unsure=False)) if is_sent_once else set()
        for credential in found:
            context.mask.learn(credential if credential in sure or credential in written else None)
        if login := unquote(self._outgoing.url.userinfo.decode()):
            context.mask.learn(base64.b64encode(login.encode()).decode())

    def _add_key(self, key: IdempotencyKey) -> None:
        """Unless the earlier request may have been applied, an edited one gets a new key, and so does a later run.

        An API may answer a key with what it answered before, as Stripe does.
        """
        context, name = self._context, key.header.lower()
        self.fingerprint = context.fingerprint or digest(
            context.mask.apply(f"{self.url} {(self._outgoing.content or b'').decode()}"),
            *([self.method] if has_expression(self._step.method) else []),
            *([] if context.run.is_first else [context.run.key]),
        )
        own_key = str(uuid.UUID(digest(context.key, self.fingerprint), version=4))
        nulls: list[str] = []
        with noting_nulls(nulls.append):
            value = own_key if key.value is None else context.evaluate(key.value)
        if nulls:
            raise StepError(Code.CONFIG_ERROR, f"Other writes could have the same idempotency key: {nulls[0]}")
        if value is None or not (text := header_value(name, as_text(value))):
            raise StepError(Code.CONFIG_ERROR, "The idempotency key is empty, so it would protect nothing")
        text = text if key.value is None else key_in_generation(text, context.generation)
        self._outgoing.headers[name] = Header(text)
        if self.repeat_key:
            self.repeat_key, self.repeat_window = digest(name, text, str(self._outgoing.base_origin)), key.window

    def describe(self) -> str | None:
        return self._outgoing.describe() if self._has_tried else None

    async def send(self, deadline: float) -> Json:
        self._has_tried = True
        reply = await exchange(self._context, self._outgoing, deadline, is_read=self._step.actual_effect is Effect.READ)
        self.status_code, self.raw_reply = reply.response.status_code, reply.content
        if len(reply.content) > SLOW_TO_READ_BYTES:  # heartbeats must go on while it is read
            return await asyncio.to_thread(self._output_of, reply)
        return self._output_of(reply)

    def _output_of(self, reply: Reply) -> Json:
        step, output = self._step, read_output(reply)
        if error := self._error_in(reply, output):
            in_use = key_in_use(reply, output, is_repeat=self.is_repeat) if step.idempotency_key else None
            raise in_use or error
        if step.paginate and reply.body and reply.body.is_file:
            raise replace(unreadable(reply.body.not_text or "The page is a file, and not JSON"), output=output)
        if self._holds(step.fail_when, reply, output):
            message = f"The reply holds an error: {as_text(output['body'])}"
            raise StepError(Code.RESPONSE_ERROR, message, maybe_applied=True, output=output)
        if step.retry.until is not None and not self._holds(step.retry.until, reply, output):
            message = f"Not ready: {step.retry.until} is still false"
            raise StepError(Code.NOT_READY, message, "", Recourse.TRANSIENT, True, retry_after(reply.response), output)
        return output

    def _holds(self, condition: Json, reply: Reply, output: Json) -> bool:
        try:
            require_text_for(condition, reply)
            return is_true(self._context.evaluate(condition, response=output | {"retries": self.attempts()}))
        except StepError as error:
            raise replace(error, maybe_applied=True, output=output) from None

    async def verify(self) -> Json | None:
        question = self._step.verify
        assert question
        async with self.slot():
            reply = await exchange(self._context, self._question, time.time() + question.timeout, is_read=True)
            output = read_output(reply)
            if (error := self._error_in(reply, output, Effect.READ)) and (error.status != 404 or error.is_rate_limit):
                raise error
        if self._holds(question.found, reply, output):
            return output | {"verified": True}
        require_text_for(question.found, reply, of_any_file=True)  # a wrong answer here would repeat the write
        return None

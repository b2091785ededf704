"""Turns a webhook's delivery into exactly one run."""

import asyncio
import contextlib
import functools
import hashlib
import os
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from surefoot import tracing
from surefoot.exceptions import BadInputError, NotFoundError, UnauthorizedError, UnavailableError
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import compile_template, noting_nulls
from surefoot.flow.masking import Mask
from surefoot.flow.outline import Definition
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.flow.variables import in_environment
from surefoot.flow.warnings import WarningCode
from surefoot.flow.webhooks import Reply, Webhook
from surefoot.logs import get_logger
from surefoot.settings import Settings
from surefoot.starter.attachments import Attachments, ReplyFiles
from surefoot.starter.delivery_bodies import read_request
from surefoot.starter.senders import github_event, handshake_reply, is_github_form
from surefoot.starter.signatures import is_authentic
from surefoot.store import deployments, flows, notices, runs, secrets, triggered_runs
from surefoot.store.database import Database
from surefoot.store.deployments import Deployment
from surefoot.store.runs import Run
from surefoot.store.sealing import conceal_message
from surefoot.store.triggered_runs import NewDelivery

if TYPE_CHECKING:
    from surefoot.starter.engine import Engine

log = get_logger(__name__)
_SLOW_TO_READ_BYTES = 65_536
_Hook: TypeAlias = tuple[Deployment, Webhook, str, dict[str, Json]]  # with its credential and the flow's vars


@dataclass(frozen=True)
class Delivery:
    flow: str
    body: bytes
    headers: dict[str, str]  # with lower-case names
    query: str
    is_awaited: bool = False  # its sender waits for the run's end


@dataclass(frozen=True)
class Handshake:
    """A sender's test of the address, which starts no run."""

    answer: Json


@dataclass(frozen=True)
class Accepted:
    run: Run  # of an earlier delivery, if this one repeats it
    trigger: Json
    reply: Reply | None
    vars: dict[str, Json]
    is_awaited: bool  # by the sender's wish, or because the reply reads the run's output


class Deliveries:
    def __init__(self, settings: Settings, database: Database, engine: "Engine") -> None:
        self._settings, self._database, self._engine = settings, database, engine
        self._next_look_ups: dict[str, asyncio.Task[_Hook]] = {}
        self._looking_up: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def accept(self, delivery: Delivery) -> Accepted | Handshake:
        """Returns once the run is stored, and started unless it is held or part of a burst.

        If this raises, the sender should try again.
        """
        with self._engine.launch_queue.accepting():
            return await self._accept(delivery)

    async def _accept(self, delivery: Delivery) -> Accepted | Handshake:
        deployment, webhook, credential, constants = await self._look_up_together(delivery.flow)
        definition, attachments = None, Attachments()
        if is_github_form(webhook, delivery.headers):
            definition = await self._database.read(flows.get_definition, deployment.definition)
        read = functools.partial(_read, delivery, webhook, credential, attachments, definition)
        data = await asyncio.to_thread(read) if len(delivery.body) > _SLOW_TO_READ_BYTES else read()
        if answer := handshake_reply(webhook, data):
            return Handshake(answer)
        dedupe = _dedupe_key(delivery.flow, webhook, {"trigger": data, "vars": constants})
        is_awaited = delivery.is_awaited or bool(webhook.reply and webhook.reply.reads_output)
        starts_later, key = self._engine.launch_queue.takes(delivery.flow) and not is_awaited, uuid.uuid4().hex
        self._database.keyring.learn([credential])  # the body may repeat it, so it is sealed like a secret
        async with attachments.stored(self._database) as files:
            new = NewDelivery(runs.new_id(), key, values.dump(data), dedupe, files, tracing.current(), starts_later)
            run = await self._database.write(triggered_runs.admit_delivery, deployment, new)
        if not run.is_held:
            await self._start(run, is_new=run.key == key)
        return Accepted(run, data, webhook.reply, constants, is_awaited)

    def names_for_reply(self, accepted: Accepted) -> dict[str, Json]:
        run = accepted.run.describe(self._settings)
        return {"trigger": accepted.trigger, "vars": accepted.vars, "run": run, "now": format_time(time.time())}

    def files_for_reply(self, accepted: Accepted) -> ReplyFiles:
        return ReplyFiles(self._database, accepted.run.lineage)

    async def warn(self, accepted: Accepted, found: Mapping[WarningCode, str]) -> None:
        """Adds warnings to the run's report."""
        masked = [(code, conceal_message(text, Mask({}), self._database.keyring)) for code, text in found.items()]
        with contextlib.suppress(UnavailableError):  # the run was accepted, and its sender must be told so
            await self._database.write(notices.warn, accepted.run.id, masked)

    async def _start(self, run: Run, *, is_new: bool) -> None:
        if is_new and run.is_promised:
            self._engine.launch_queue.add(run)
        elif is_new:
            await self._engine.launch(run)
        elif run.is_running and not (run.has_begun or run.is_promised):
            # The first delivery may be about to find that it cannot start the run, and withdraw it.
            await self._engine.join(run)
            await self._database.write(_mark_promised, run)

    async def _look_up_together(self, flow: str) -> _Hook:
        """Deliveries that arrive during one read share the next. It begins after them all, so none sees old data."""

        async def read() -> _Hook:
            async with self._looking_up.setdefault(flow, asyncio.Lock()):
                del self._next_look_ups[flow]
                return await self._database.read(self._look_up, flow)

        if flow not in self._next_look_ups:
            self._next_look_ups[flow] = asyncio.create_task(read())
        return await asyncio.shield(self._next_look_ups[flow])

    def _look_up(self, connection: Connection, flow: str) -> _Hook:
        deployment = deployments.current(connection, flow) if flow.isprintable() else None
        if not (deployment and (webhook := deployment.webhook)):
            raise NotFoundError("No deployed flow has this webhook")
        constants = _read_vars(connection, deployment) if webhook.reads_vars else {}
        if webhook.credential is None:
            return deployment, webhook, "", constants
        template = compile_template(webhook.credential)
        names = [read.secret for read in template.reads if read.secret]
        try:
            known = secrets.resolve(connection, names)
            credential = template.evaluate({"secrets": known, "vars": constants})
        except (StepError, BadInputError):
            credential = None
        if not credential:
            log.error("a webhook's secret is not set, or cannot be read", flow=flow, secrets=names)
            raise UnavailableError("The webhook's credential is not set up")
        return deployment, webhook, values.as_text(credential), constants


def _read_vars(connection: Connection, deployment: Deployment) -> dict[str, Json]:
    """No worker has the run yet, so this process's environment counts."""
    try:
        return in_environment(flows.get_definition(connection, deployment.definition).section("vars"), os.environ)
    except StepError as error:
        log.error("a webhook's var cannot be read", flow=deployment.flow, cause=error.message)
        raise UnavailableError("The webhook's vars are not set up") from None


def _mark_promised(connection: Connection, run: Run) -> None:
    if not runs.update(connection, run.id, is_promised=True) and runs.get(connection, run.id) is None:
        raise UnavailableError("The run could not be started")


def _read(
    delivery: Delivery, webhook: Webhook, credential: str, attachments: Attachments, github_flow: Definition | None
) -> dict[str, Json]:
    """`github_flow` is the flow's definition if the delivery is GitHub's form."""
    _authenticate(delivery, webhook, credential)
    data = read_request(delivery.body, delivery.headers, delivery.query, webhook.credential_headers, attachments.add)
    return data | {"body": github_event(data["body"], github_flow.data)} if github_flow else data


def _authenticate(delivery: Delivery, webhook: Webhook, credential: str) -> None:
    try:
        if not is_authentic(webhook, credential, delivery.headers, delivery.body):
            raise UnauthorizedError("The credential is missing, wrong or too old")
    except ValueError as error:
        raise UnavailableError(f"The secret of the webhook of {delivery.flow} cannot be used: {error}") from None


def _dedupe_key(flow: str, webhook: Webhook, names: Mapping[str, Json]) -> str | None:
    """Returns None for an empty value or one with a null in it, since that does not identify the delivery."""
    nulls: list[str] = []
    try:
        with noting_nulls(nulls.append):
            value = compile_template(webhook.dedupe).evaluate(names) if webhook.dedupe else None
    except StepError as error:
        raise BadInputError(f"The delivery lacks what the webhook's `dedupe` reads: {error}") from None
    if nulls or value in (None, ""):
        return None
    return hashlib.sha256(values.dump([flow, values.as_text(value)])).hexdigest()

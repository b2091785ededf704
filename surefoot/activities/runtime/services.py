"""What the activities of one worker share."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Collection, Hashable
from typing import Any, TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

from cachetools import LRUCache, TTLCache
from sqlalchemy import Connection
from temporalio.client import Client
from temporalio.worker import Interceptor

from surefoot.activities.net.databases.pools import Databases
from surefoot.activities.net.file_servers.transfers import FileServers
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.net.mail.smtp import Mailer
from surefoot.activities.net.shared_limiter import SharedLimiter
from surefoot.activities.net.token_cache import TokenCache
from surefoot.activities.net.transport import Network
from surefoot.activities.runtime.clock import Clock
from surefoot.activities.runtime.ended_runs import EndedRuns
from surefoot.activities.runtime.queue_keeper import QueueKeeper
from surefoot.activities.runtime.quick_steps import QuickSteps
from surefoot.exceptions import FlowError
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.loading import LoadedFlow, load_flow
from surefoot.flow.masking import conceal_origin
from surefoot.flow.steps import Catalog, EffectStep
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json
from surefoot.protocol import StepCall
from surefoot.settings import Settings
from surefoot.store import child_runs, flows, sealing, secrets
from surefoot.store.database import Database, scratch_in_use
from surefoot.store.places import Place
from surefoot.store.runs import Run
from surefoot.store.work import after_commit

T = TypeVar("T")
_WORTH_CACHING_BYTES = 4_096


class Services:
    """Holds everything through which a worker reaches the outside, so that a drill can replace it."""

    temporal: Client  # starts and signals Surefoot's workflows. `activity.client()` may have a team's own codec
    is_traced = True

    def __init__(self, settings: Settings, database: Database, catalog: Catalog) -> None:
        self.settings, self.real_database, self.catalog = settings, database.waiting_out_outages(), catalog
        self.network = Network(settings.allow_hosts)
        self.tokens = TokenCache(self.real_database)
        self.quick_steps, self.clock, self.ended_runs = QuickSteps(), Clock(), EndedRuns()
        self.interceptors: list[Interceptor] = []
        self._attempts_in_flight: set[asyncio.Future[Any]] = set()
        self.file_servers = FileServers(settings.allow_hosts)
        self.mailer = Mailer(settings.allow_hosts)
        self.databases = Databases(settings)
        self._limiters: WeakValueDictionary[Hashable, Limiter] = WeakValueDictionary()
        self._shared_limiters: WeakValueDictionary[tuple[str, str], SharedLimiter] = WeakValueDictionary()
        self.queues = QueueKeeper(self.real_database, self._shared_limiters)
        self._lock = threading.Lock()
        self._flows: LRUCache[str, LoadedFlow] = LRUCache(256)
        self._values: TTLCache[Hashable, tuple[Json, int, frozenset[str]]] = TTLCache(
            limits.CACHED_VALUE_BYTES, 60, getsizeof=lambda entry: entry[1]
        )

    @property
    def database(self) -> Database:
        """The scratch copy during a dry run's activity. What outlasts an activity must use `real_database`."""
        return scratch_in_use.get() or self.real_database

    def flow(self, connection: Connection, digest: str) -> LoadedFlow:
        with self._lock:
            if digest not in self._flows:
                try:
                    self._flows[digest] = load_flow(flows.get_definition(connection, digest).data, self.catalog)
                except FlowError as error:
                    hint = "Start the worker with the flow's plugins (--plugin), and with this version of Surefoot."
                    raise StepError(Code.CONFIG_ERROR, f"The worker cannot load the flow: {error}", hint) from None
            return self._flows[digest]

    async def load_flow(self, digest: str) -> LoadedFlow:
        with self._lock:
            loaded = self._flows.get(digest)
        return loaded or await self.database.read(self.flow, digest)

    def may_run_inline(self, connection: Connection, run: Run) -> bool:
        """A dry run makes no write, so it has little to gain. A child must hear at once of a failure beside it."""
        if run.is_dry or not self.quick_steps.allows_inline:
            return False
        if (caller := child_runs.caller_of(connection, run)) is None:
            return True
        step = Place.named(caller.id, str(run.caller_step)).step
        rule = self.flow(connection, caller.definition).inline_rule
        return step in rule.alone_in_run and self.may_run_inline(connection, caller)

    def cached(self, key: Hashable, load: Callable[[], tuple[T, int]]) -> T:
        """Caches a value that never changes, so that a loop decodes it once. `load` returns the value and its size."""
        with self._lock:
            entry = self._values.get(key)
        if entry is None:
            entry = (*load(), sealing.secrets_met())

        def keep() -> None:
            with self._lock:
                self._values[key] = entry  # each use keeps it for another minute

        if entry[1] >= _WORTH_CACHING_BYTES:
            after_commit(keep)  # this transaction may have made the value, and would make another after a rollback
        sealing.watch_for(entry[2])
        return cast(T, entry[0])

    def secrets(self, connection: Connection, names: Collection[str]) -> dict[str, str]:
        if names:
            _ = self.database.keyring.cipher  # a malformed key must fail before a reply has to be sealed
        return secrets.resolve(connection, names)

    async def call_plugin(
        self, step: EffectStep, arguments: dict[str, Json], call: Callable[[], Awaitable[Any]]
    ) -> Any:
        return await call()

    def before_wait(self, connection: Connection, call: StepCall, place: Place) -> None:
        """Is called before an approval or a callback looks for its answer, so that a drill can give one."""

    def limiter(self, name: str, origin: str, settings: ConnectionSettings) -> Limiter:
        origin = conceal_origin(origin, self.database.keyring.secrets)  # it is stored, and shown
        waits = settings.recover_after, "recover_after" in settings.model_fields_set, settings.down_after
        key = name, origin, settings.concurrency, settings.rate, settings.auto_recover, *waits
        if (limiter := self._limiters.get(key)) is None:
            shared = self._shared_limiters.setdefault((name, origin), SharedLimiter(self.real_database, name, origin))
            limiter = self._limiters[key] = Limiter(shared, settings)
        return limiter

    async def close(self) -> None:
        await asyncio.gather(*(limiter.close() for limiter in list(self._limiters.values())))
        await self.tokens.close()
        await self.network.close()
        await self.databases.close()

    def start_attempt(self, attempt: Awaitable[T]) -> "asyncio.Future[T]":
        self._attempts_in_flight.add(task := asyncio.ensure_future(attempt))
        task.add_done_callback(self._attempts_in_flight.discard)
        return task

    def abort_attempts(self) -> None:
        for attempt in self._attempts_in_flight:
            attempt.cancel()


MakeServices: TypeAlias = Callable[[Settings, Database, Catalog], Services]

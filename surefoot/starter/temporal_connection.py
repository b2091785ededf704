"""Connects to Temporal: the caller's own client, a configured server, or the home's local one."""

import asyncio
import contextlib
import functools
import logging
import os
from typing import Any

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

from surefoot.dispatch import search_attributes
from surefoot.exceptions import BadInputError, UnavailableError
from surefoot.settings import Settings
from surefoot.starter.data_converters import data_converter
from surefoot.starter.devserver.local_server import LocalServer

_CONNECT_SECONDS = 5


class TemporalConnection:
    def __init__(self, settings: Settings, client: Client | None, *, always_local: bool = False) -> None:
        self._settings, self._client = settings, client
        self._config = None if client or always_local else _configured_server()
        self._local = None if client or self._config else LocalServer(settings)
        self._connecting = asyncio.Lock()

    @property
    def is_local(self) -> bool:
        return self._local is not None

    def local_ui(self) -> str | None:
        return self._local.ui() if self._local else None

    def close(self) -> None:
        if self._local:
            self._local.close()

    async def warm_up(self) -> None:
        if self._local and not self._client:
            await self._local.ensure_started()

    async def client(self) -> Client:
        async with self._connecting:
            if self._client is None:
                self._client = await self._connect()
                if self._local:
                    await search_attributes.register(self._client)
        return self._client

    async def _connect(self) -> Client:
        config = ClientConnectConfig(target_host=await self._local.address()) if self._local else self._config
        assert config
        options: dict[str, Any] = {**config, "runtime": _runtime(), "data_converter": data_converter(self._settings)}
        try:
            async with asyncio.timeout(30 if self._local else _CONNECT_SECONDS):
                while self._local:  # it listens a moment before it answers
                    with contextlib.suppress(RuntimeError):
                        return await Client.connect(**options)
                    await asyncio.sleep(0.05)
                return await Client.connect(**options)
        except ValueError as error:
            raise BadInputError(f"TEMPORAL_ADDRESS: `{config['target_host']}` is not host:port: {error}") from None
        except (RuntimeError, TimeoutError) as error:
            raise UnavailableError(
                f"The Temporal server at {config['target_host']} cannot be reached: {_reason(error)}. "
                "Check TEMPORAL_ADDRESS and its TLS settings, or unset it to use a local server."
            ) from None


@functools.cache
def _runtime() -> Runtime:
    """Sends the SDK core's warnings to Python's log, except the one that every cancelled read causes."""
    logger = logging.getLogger("temporalio.core")
    logger.addFilter(_is_worth_logging)
    forwarding = LogForwardingConfig(logger, prepend_target_on_message=False)
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding)))


def _is_worth_logging(record: logging.LogRecord) -> bool:
    vars(record).pop("temporal_log", None)  # an object that repeats the message
    return "Activity not found on completion" not in record.getMessage()


def _configured_server() -> ClientConnectConfig | None:
    try:
        # The SDK panics at any variable that is not UTF-8, even one that it has no use for.
        variables = {name: value for name, value in os.environ.items() if name.startswith("TEMPORAL_")}
        config = ClientConfig.load_client_connect_config(override_env_vars=variables)
    except (RuntimeError, ValueError, OSError) as error:
        raise BadInputError(f"The TEMPORAL_* settings or the Temporal profile cannot be read: {error}") from None
    if os.environ.get("TEMPORAL_PROFILE"):
        config.setdefault("target_host", "localhost:7233")
    return config if config.get("target_host") else None


def _reason(error: Exception) -> str:
    """The SDK's text is a dump of nested Rust errors, of which the last quoted part says the most."""
    parts = str(error).split('"')
    return parts[-2] if len(parts) > 2 else str(error) or "it did not answer"

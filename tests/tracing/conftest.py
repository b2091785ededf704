import asyncio

import pytest

from surefoot.tracing.provider import own_provider
from tests.support.api import Api
from tests.support.traces import Collector


@pytest.fixture
async def receiver():
    async with Api.serve() as api:
        yield Collector(api)


@pytest.fixture
async def collector(receiver, monkeypatch):
    """Turns tracing on in this process."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    own_provider.cache_clear()
    yield receiver
    if provider := own_provider():
        await asyncio.to_thread(provider.shutdown)
    own_provider.cache_clear()

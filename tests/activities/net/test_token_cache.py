"""Several workers' token caches on one real database."""

import asyncio
import time

import pytest

from surefoot.activities.net import token_cache
from surefoot.activities.net.token_cache import FetchResult, Grant, TokenCache
from surefoot.store import tokens
from surefoot.store.tokens import Access
from tests.support.waiting import until

pytestmark = pytest.mark.both_engines
GRANT = Grant("OAuth2", "key", "purpose", "configured")


class Endpoint:
    def __init__(self, name):
        self.name, self.spent, self.may_answer = name, [], asyncio.Event()

    async def __call__(self, refresh_token, _deadline):
        self.spent.append(refresh_token)
        await self.may_answer.wait()
        return FetchResult(Access(f"access-{self.name}", time.time(), None), f"refresh-{self.name}")


async def test_a_stopping_worker_stores_the_token_that_is_on_its_way(database):
    cache, endpoint = TokenCache(database), Endpoint("new")
    caller = asyncio.create_task(cache.obtain(GRANT, endpoint, None))
    await until(lambda: endpoint.spent)
    caller.cancel()
    asyncio.get_running_loop().call_soon(endpoint.may_answer.set)
    await cache.close()
    assert (await database.read(tokens.get, GRANT.key)).refresh == "refresh-new"


async def test_a_frozen_worker_loses_its_lease_and_does_not_undo_a_later_rotation(database, monkeypatch):
    monkeypatch.setattr(token_cache, "_LEASE_SECONDS", 0.3)
    frozen, later = Endpoint("frozen"), Endpoint("later")
    waking = asyncio.create_task(TokenCache(database).obtain(GRANT, frozen, None))
    await until(lambda: frozen.spent)
    later.may_answer.set()
    await TokenCache(database).obtain(GRANT, later, None)
    frozen.may_answer.set()
    await waking
    assert (await database.read(tokens.get, GRANT.key)).refresh == "refresh-later"

import pytest

import surefoot


@pytest.fixture
async def offline(settings, schema):
    """A client for what needs only the database."""
    async with surefoot.Client(settings=settings) as client:
        yield client

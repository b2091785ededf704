import pytest
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

import surefoot


def test_the_wrong_order_is_refused():
    with pytest.raises(TypeError, match=r"On charge, put @activity\.defn above @surefoot\.once"):

        @surefoot.once
        @activity.defn
        async def charge(): ...


@pytest.mark.parametrize("options", [{"key": "id"}, {"verify": True}, {"verify_after": 2}])
def test_a_bad_option_is_refused(options):
    with pytest.raises(TypeError, match=f"`{next(iter(options))}` must be"):
        surefoot.once(**options)


async def test_without_the_plugin_nothing_runs():
    charges = []

    @activity.defn
    @surefoot.once
    async def charge():
        charges.append(1)

    with pytest.raises(ApplicationError, match=r"plugins=\[surefoot.WorkerPlugin\(\)\]"):
        await ActivityEnvironment().run(charge)
    assert charges == []

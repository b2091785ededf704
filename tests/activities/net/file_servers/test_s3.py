import io
import json
import time

import pytest

from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.file_servers.transfers import FileServers, PendingRename, Upload
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.folders import Pattern
from surefoot.flow.steps.connection import FILE_SERVER_TYPES
from tests.support.buckets import Bucket

SERVERS = FileServers(())


@pytest.fixture
def bucket():
    return Bucket()


def server_of(served, trusted=("127.0.0.1",), **keys):
    settings = dict.fromkeys(FILE_SERVER_TYPES["s3"].keys, "") | json.loads(served.connection(**keys))
    return FileServer("s3", settings["bucket"], 0, settings, set(trusted))


async def upload(server, path, content=b"x", unconfirmed=None):
    async def own_path():
        return path

    return await SERVERS.upload(
        server, Upload(path, io.BytesIO(content), ["one"], own_path, unconfirmed), time.time() + 60
    )


async def download(server, path):
    await SERVERS.download(server, path, copy := io.BytesIO(), 10**9, time.time() + 60)
    return copy.getvalue()


async def failure(call):
    with pytest.raises(StepError) as raised:
        await call
    return raised.value


@pytest.mark.parametrize("name", ["a b+c%20#?&=ü名.csv", "[x]*;\\'.csv"])
async def test_a_key_keeps_its_characters(bucket, name):
    await upload(server_of(bucket), f"/in box/{name}", b"")
    assert bucket.files() == {f"in box/{name}": b""}
    listed = await SERVERS.list(server_of(bucket), Pattern("/in box/", "*", "*"), time.time() + 60)
    assert [entry.name for entry in listed] == [name]
    assert await download(server_of(bucket), f"in box/{name}") == b""


async def test_a_large_file_goes_in_parts(bucket):
    content = bytes(range(256)) * 36_000
    await upload(server_of(bucket), "big", content)
    assert bucket.requests == ["POST", "PUT", "PUT", "POST"]
    assert await download(server_of(bucket), "big") == content


async def test_a_listing_goes_past_its_first_page(bucket):
    for number in range(1_001):
        bucket.put(f"{number}.csv", b"")
    assert len(await SERVERS.list(server_of(bucket), Pattern("", "*", "*"), time.time() + 60)) == 1_001


@pytest.mark.parametrize(("fault", "recourse"), [("busy", Recourse.NOT_APPLIED), ("mute_rename", Recourse.TRANSIENT)])
async def test_the_library_sends_nothing_again(bucket, fault, recourse):
    bucket.faults[fault] = 1
    assert (await failure(upload(server_of(bucket), "a"))).recourse is recourse
    assert bucket.requests == ["PUT"]


async def test_an_unconfirmed_upload_is_known_by_its_try_and_not_by_its_size(bucket):
    await upload(server_of(bucket), "a")
    assert await upload(server_of(bucket), "a", unconfirmed=PendingRename("one", "a", 1)) == "a"
    error = await failure(upload(server_of(bucket), "a", unconfirmed=PendingRename("another", "a", 1)))
    assert error.code is Code.OUTCOME_UNKNOWN
    assert bucket.renamed == ["a"]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"trusted": ()}, Code.ADDRESS_BLOCKED),
        ({"access_key": ""}, Code.CONFIG_ERROR),
        ({"secret_key": "key\n"}, Code.CONFIG_ERROR),
        ({"bucket": "a/../b"}, Code.CONFIG_ERROR),
        ({"region": "x.example/"}, Code.CONFIG_ERROR),
    ],
)
async def test_a_connection_that_cannot_be_used_sends_nothing(bucket, keys, code):
    assert (await failure(upload(server_of(bucket, **keys), "a"))).code is code
    assert bucket.requests == []


async def test_a_missing_bucket_is_named(bucket):
    listing = SERVERS.list(server_of(bucket, bucket="absent"), Pattern("", "*", "*"), time.time() + 60)
    assert "NoSuchBucket" in (await failure(listing)).message

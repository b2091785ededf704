"""A session with a bucket of S3, or of a service that speaks its protocol."""

import contextlib
import functools
import os
import posixpath
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.httpsession import AIOHTTPSession
from aiobotocore.session import AioSession
from aiohttp.abc import AbstractResolver, ResolveResult
from botocore import exceptions
from botocore.parsers import ResponseParserError

from surefoot.activities.net.address_guard import AllowList
from surefoot.activities.net.file_servers.session import Bucket, FileServer, RefusalError
from surefoot.activities.net.file_servers.tcp import connect
from surefoot.activities.net.send_failures import describe_cause
from surefoot.activities.net.tls import tls_context
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.folders import Entry, Pattern
from surefoot.flow.steps.buckets import Endpoint, endpoint_of
from surefoot.flow.values import digest

_PART_BYTES = 8 * limits.MB
_ORIGIN = "surefoot-origin"  # in an object's metadata: the upload or the move that made it
_KEPT_HEADERS = ("CacheControl", "ContentDisposition", "ContentEncoding", "ContentLanguage", "ContentType")
_BAD_KEYS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")
_TRY_LATER = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted")


@contextlib.asynccontextmanager
async def open_session(server: FileServer, allowed: AllowList) -> AsyncIterator[Bucket]:
    settings = server.settings
    endpoint = _checked_endpoint(server)
    # Amazon's own address is not data, and is private inside a VPC.
    trusted = server.trusted_hosts if settings["endpoint_url"] else {endpoint.host}
    with await connect(
        replace(server, host=endpoint.host, port=endpoint.port, trusted_hosts=trusted), allowed
    ) as probe:
        resolver = _Pinned(probe.family, probe.getpeername()[0])
    config = AioConfig(
        connector_args={"resolver": resolver, "keepalive_timeout": 0.9},
        http_session_cls=_http_session(settings["certificate"], endpoint),
        warm_up_loader_caches=True,
        retries={"total_max_attempts": 1, "mode": "legacy"},
        defaults_mode="legacy",  # `auto`, from the environment, would ask the metadata service
        proxies={},
        signature_version="s3v4",
        s3={"addressing_style": "path"},
        use_fips_endpoint=False,
        use_dualstack_endpoint=False,
        # Many services other than Amazon's do not know the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    opening = _library().create_client(
        "s3",
        region_name=endpoint.region,
        endpoint_url=endpoint.url,
        aws_access_key_id=settings["access_key"],
        aws_secret_access_key=settings["secret_key"],
        aws_session_token=settings["session_token"] or None,
        config=config,
    )
    async with opening as client:
        client.meta.events.register_first("needs-retry.s3", _raise_refusal)
        yield _S3Session(client, server.host)


def _checked_endpoint(server: FileServer) -> Endpoint:
    for key in ("access_key", "secret_key"):  # without them the library would look for the worker's own
        if not re.fullmatch(r"[^\x00-\x1f\x7f]+", server.settings[key]):
            hint = "Check the value or the secret. The worker's own AWS credentials are never used."
            raise StepError(Code.CONFIG_ERROR, f"`{key}` is empty, or holds a line break", hint)
    try:
        return endpoint_of(server.host, server.settings["endpoint_url"], server.settings["region"])
    except ValueError as error:
        raise StepError(Code.CONFIG_ERROR, f"The connection cannot be used: {error}") from None


@functools.cache
def _library() -> AioSession:
    """Reads no profile and none of the worker's own AWS files."""
    nothing = (None, None, os.devnull, None)
    return AioSession({"profile": (None, None, None, None), "config_file": nothing, "credentials_file": nothing})


class _Pinned(AbstractResolver):
    """Gives the address that has passed the address guard, so that a name cannot resolve to another one afterwards."""

    def __init__(self, family: int, address: str) -> None:
        self._family, self._address = family, address

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [ResolveResult(hostname=host, host=self._address, port=port, family=self._family, proto=0, flags=0)]

    async def close(self) -> None:
        pass


def _http_session(certificate: str, endpoint: Endpoint) -> type:
    class Http(AIOHTTPSession):  # type: ignore[misc]
        def _build_verify_context(self) -> ssl.SSLContext:
            if endpoint.url.startswith("http:"):  # loading the certificates is slow
                return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            try:
                return tls_context(certificate or None, None)
            except StepError:
                raise RefusalError("`certificate` is not a certificate in PEM form") from None

        async def _get_session(self, proxy_url: str | None) -> aiohttp.ClientSession:
            session: aiohttp.ClientSession = await super()._get_session(proxy_url)
            session._retry_connection = False  # or aiohttp silently sends a PUT again when a connection drops
            return session

    return Http


class _MissingError(RefusalError):
    """There is no such object. A reply to HEAD does not say if it is the bucket that is missing."""


def _raise_refusal(response: Any, **_: Any) -> None:
    """Comes before the library's own handlers, which would follow a redirect to another region."""
    if response is None or ((status := response[0].status_code) < 300 and "Error" not in response[1]):
        return
    error = response[1].get("Error", {})
    code, reason = error.get("Code"), f"{error.get('Code') or status} {error.get('Message') or ''}".strip()
    if region := status < 403 and (error.get("Region") or response[0].headers.get("x-amz-bucket-region")):
        reason += f" The bucket's `region` is {region}"
    if code in _BAD_KEYS or status == 401:
        raise StepError(Code.CREDENTIAL_ERROR, f"The bucket refused the keys: {reason}")
    if code in _TRY_LATER or code == "SlowDown" or status == 429:
        raise RefusalError(reason, is_temporary=True)
    if status < 300 or (status >= 500 and status != 501):  # it may have been applied
        raise ConnectionError(reason)
    raise (_MissingError if code in ("404", "NoSuchKey") else RefusalError)(reason)


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except exceptions.ParamValidationError as error:
        raise RefusalError(str(error)) from None
    except (exceptions.BotoCoreError, exceptions.ClientError, aiohttp.ClientError, ResponseParserError) as error:
        cause = getattr(error, "kwargs", {}).get("error", error)
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            reason = getattr(cause.certificate_error, "verify_message", None) or cause.certificate_error
            message = f"The certificate of {cause.host} is not trusted: {reason}"
            raise StepError(Code.CREDENTIAL_ERROR, message, "If it is the right one, set `certificate`.") from None
        if isinstance(cause, RefusalError):
            raise cause from None
        if isinstance(cause, aiohttp.ClientConnectorError):  # nothing has left
            raise RefusalError(describe_cause(cause), is_temporary=True) from None
        raise ConnectionError(describe_cause(cause if isinstance(cause, Exception) else error)) from None


class _S3Session(Bucket):
    def __init__(self, client: Any, bucket: str) -> None:
        self._client, self._bucket = client, bucket

    async def size(self, path: str) -> int | None:
        with contextlib.suppress(RefusalError):  # a reply to HEAD has no reason, and the read that follows does
            return found.size if (found := await self.stat(path)) else None
        return None

    async def stat(self, path: str) -> Entry | None:
        found = await self._head(path)
        return found and _entry(posixpath.basename(path), found["ContentLength"], found)

    async def list(self, pattern: Pattern) -> AsyncIterator[Entry]:
        folder = _key(pattern.folder)
        pages = self._client.get_paginator("list_objects_v2")
        with _translating():
            async for page in pages.paginate(Bucket=self._bucket, Prefix=folder + pattern.prefix, Delimiter="/"):
                if "IsTruncated" not in page or (page["IsTruncated"] and not page.get("NextContinuationToken")):
                    raise RefusalError("its reply is not a whole S3 listing")
                for one in page.get("CommonPrefixes", ()):
                    yield Entry(one["Prefix"].removeprefix(folder).removesuffix("/"), is_folder=True)
                for one in page.get("Contents", ()):
                    if name := one["Key"].removeprefix(folder):  # some tools mark a folder with an empty object
                        yield _entry(name, one["Size"], one)

    async def read(self, path: str, take: Callable[[bytes], None]) -> None:
        body = (await self._call("get_object", path))["Body"]
        with _translating():
            async with body:
                while block := await body.read(limits.MB):
                    take(block)

    async def put(self, path: str, blocks: Iterable[bytes], origin: str, ready: Callable[[], Awaitable[None]]) -> None:
        parts, metadata = _parts(blocks), {_ORIGIN: origin}
        if len(first := next(parts, b"")) < _PART_BYTES:
            await ready()
            await self._call("put_object", path, Body=first, Metadata=metadata)
            return
        upload = {"UploadId": (await self._call("create_multipart_upload", path, Metadata=metadata))["UploadId"]}
        try:
            sent = []
            for number, part in enumerate(chain([first], parts), 1):
                reply = await self._call("upload_part", path, PartNumber=number, Body=part, **upload)
                sent.append({"PartNumber": number, "ETag": reply["ETag"]})
            await ready()
        except (OSError, RefusalError, StepError):
            with contextlib.suppress(OSError, RefusalError, StepError):  # or its parts are billed for ever
                await self._call("abort_multipart_upload", path, **upload)
            raise
        await self._call("complete_multipart_upload", path, MultipartUpload={"Parts": sent}, **upload)

    async def origin(self, path: str) -> str | None:
        found = await self._head(path)
        return found and {name.lower(): value for name, value in found["Metadata"].items()}.get(_ORIGIN)

    async def make_folder(self, path: str) -> None:
        """A bucket has no folders."""

    async def move(self, path: str, to: str) -> None:
        """Copies and deletes, each only if nobody else has written to that key."""
        if (found := await self._head(path)) is None:
            raise RefusalError("there is no such file")
        source = _entry(path, found["ContentLength"], found)
        await self._call(
            "copy_object",
            to,
            CopySource={"Bucket": self._bucket, "Key": _key(path)},
            CopySourceIfMatch=source.etag,
            IfNoneMatch="*",
            MetadataDirective="REPLACE",
            Metadata={name.lower(): value for name, value in found["Metadata"].items()} | {_ORIGIN: _of(path, source)},
            **{name: found[name] for name in _KEPT_HEADERS if name in found},
        )
        await self._delete_copied(path, source, to)

    async def finish_move(self, path: str, source: Entry, to: str) -> bool:
        if is_copied := await self.origin(to) == _of(path, source):
            await self._delete_copied(path, source, to)
        return is_copied

    async def _delete_copied(self, path: str, source: Entry, to: str) -> None:
        try:
            await self._call("delete_object", path, IfMatch=source.etag)
        except _MissingError:
            return
        except RefusalError as refusal:
            message = f"{path} was copied to {to}, and could not be deleted: {refusal.reason}"
            if refusal.is_temporary:
                raise ConnectionError(message) from None
            raise StepError(Code.CONFIG_ERROR, message, "Check that the keys may delete.", maybe_applied=True) from None

    async def _head(self, path: str) -> Any:
        with contextlib.suppress(_MissingError):
            return await self._call("head_object", path)
        return None

    async def _call(self, operation: str, path: str, **arguments: Any) -> Any:
        with _translating():
            return await getattr(self._client, operation)(Bucket=self._bucket, Key=_key(path), **arguments)


def _key(path: str) -> str:
    return re.sub(r"^(\.?/)+", "", path)


def _entry(name: str, size: int, found: Any) -> Entry:
    """A listing has fractions of a second, and a reply to HEAD has none."""
    return Entry(name, size, float(int(found["LastModified"].timestamp())), found["ETag"])


def _of(path: str, source: Entry) -> str:
    return digest(_key(path), source.stamp)


def _parts(blocks: Iterable[bytes]) -> Iterator[bytes]:
    part = b""
    for block in blocks:
        if len(part := part + block) >= _PART_BYTES:
            yield part
            part = b""
    if part:
        yield part

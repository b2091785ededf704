"""A connection: where an API, a database or another server is, how to log in, and how many requests it takes."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, WrapValidator, model_validator

from surefoot.flow.errors import join_words
from surefoot.flow.fields import (
    AnyCase,
    Condition,
    Count,
    Model,
    Pairs,
    PositiveDuration,
    Text,
    Url,
    may_be_absolute,
    parsed_by,
    refusal,
    word,
)
from surefoot.flow.sql.url import parse_url
from surefoot.flow.steps.auth import Auth, Login
from surefoot.flow.steps.base import Expressions
from surefoot.flow.steps.buckets import require_bucket, require_endpoint, require_region
from surefoot.flow.steps.ssh_algorithms import SshAlgorithms
from surefoot.flow.steps.tls import ProxyUrl, Tls
from surefoot.flow.times import parse_duration


class FileServerType(NamedTuple):
    module: str  # in activities/net/file_servers
    keys: tuple[str, ...]  # the fields of Connection that it takes. The first names the server, and is required
    port: int = 0  # the default
    extra: str = ""  # that installs its libraries


_LOGIN_KEYS = ("host", "port", "username", "password")
_BUCKET_KEYS = ("bucket", "endpoint_url", "region", "access_key", "secret_key")
FILE_SERVER_TYPES = {
    "ftp": FileServerType("ftp", _LOGIN_KEYS, 21, "ftp"),
    "ftps": FileServerType("ftp", (*_LOGIN_KEYS, "certificate"), 21, "ftp"),
    "sftp": FileServerType("sftp", (*_LOGIN_KEYS, "private_key", "passphrase", "host_key", "algorithms"), 22, "ftp"),
    "s3": FileServerType("s3", (*_BUCKET_KEYS, "session_token", "certificate"), extra="s3"),
}
SMTP_KEYS = (*_LOGIN_KEYS, "tls", "certificate")
SMTP_PORTS = {"starttls": 587, "implicit": 465, "none": 25}  # by `tls`
_HTTP_KEYS = ("base_url", "headers", "auth", "tls", "proxy", "rate_limited_when", "probe")
_OWN_KEYS = {"http": _HTTP_KEYS, "sql": ("url",), "smtp": SMTP_KEYS}
_OWN_KEYS |= {name: one.keys for name, one in FILE_SERVER_TYPES.items()}
# A drill's recording hides what is written in clear under these keys.
SECRET_KEYS = (
    *("headers", "bearer", "password", "client_secret", "refresh_token", "private_key", "passphrase"),
    *("access_key", "secret_key", "session_token"),
    *("api_key.value", "oauth2.params", "login.query", "login.json", "login.form", "login.body", "login.multipart"),
)


def foreign_keys(written_type: object) -> set[str]:
    """The keys that only other types of connection take."""
    own = _OWN_KEYS.get(str(written_type or "http").lower(), ())
    return {key for keys in _OWN_KEYS.values() for key in keys if key not in own}


def require_host(text: str) -> str:
    host = text.strip().strip("[]").lower()
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(host)
        return host
    with contextlib.suppress(UnicodeError):
        if re.fullmatch(rb"[\w.-]+", host.encode("idna")):
            return host
    raise ValueError(f"`{text}` is not a host. Write a name or an address alone, with no scheme, port or path")


def require_port(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,5}", text.strip()) and 0 < int(text) < 65_536):
        raise ValueError(f"`{text}` is not a port, which is a number from 1 to 65535")
    return int(text)


def _per_second(value: Any) -> float:
    count, slash, span = str(value).replace(" ", "").partition("/")
    span = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hour": "h", "day": "d"}.get(span, span)
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if 0 < (rate := float(count) / (parse_duration(f"1{span}" if span.isalpha() else span) if slash else 1)) < 1e9:
            return rate
    raise ValueError(f"`{value}` is not a rate such as 10/s, 600/m or 100/5m")


def _tls(value: Any, _: object) -> Tls | str | None:
    """Picks the form itself, since a union would report the errors of both."""
    if isinstance(value, str) and value.lower() in SMTP_PORTS:
        return value.lower()
    if isinstance(value, str | bool):
        raise ValueError(f"must be a mapping, or for SMTP {join_words(SMTP_PORTS, 'or')}")
    return None if value is None else Tls.model_validate(value)


class Probe(Model):
    url: Url = ""
    """What to read. The default is the `base_url`."""
    method: AnyCase[Literal["GET", "HEAD"]] = "GET"
    """The HTTP method."""
    timeout: PositiveDuration = 10.0
    """The time limit for the whole request."""


class Connection(Model):
    type: Annotated[str, word(*_OWN_KEYS), WithJsonSchema({"enum": [*_OWN_KEYS], "type": "string"})] = "http"
    """The kind of server, which decides the other keys."""
    base_url: Url | None = None
    """What a step's relative `url` is added to. The headers and `auth` go to this origin only."""
    headers: Pairs = Field(default_factory=dict)
    """Headers for each of its requests, by name."""
    auth: Auth | None = None
    """How it signs in."""
    tls: Annotated[Tls | Literal["starttls", "implicit", "none"] | None, WrapValidator(_tls)] = None
    """A private authority to trust, and a client certificate. For SMTP: starttls (the default), implicit or none."""
    proxy: ProxyUrl | None = None
    """The URL of an HTTP proxy for all of its requests, with any login in it."""
    url: Annotated[Text, parsed_by(parse_url, unless_expression=True)] | None = None
    """Of a database: postgresql://, mysql://, mariadb:// or sqlite:///."""
    host: Annotated[Text, parsed_by(require_host, unless_expression=True)] | None = None
    """The server's name or address."""
    port: Annotated[Text, parsed_by(require_port, unless_expression=True)] | None = None
    """Unless set: 21, 22 for SFTP, and for SMTP 587, 465 or 25 by its `tls`. FTPS on 990 is implicit."""
    username: Text | None = None
    """The user to log in as."""
    password: Text | None = None
    """The password, from a secret."""
    private_key: Text | None = None
    """The SSH key to log in with, from a secret."""
    passphrase: Text | None = None
    """Of the private key."""
    certificate: Text | None = None
    """The FTPS, S3 or SMTP server's certificate or its issuer's, in PEM. The default is the system's authorities."""
    host_key: Text | None = None
    """The SFTP server's public key or its fingerprint. The default is the known-hosts file."""
    algorithms: SshAlgorithms | None = None
    """Old SSH algorithms to allow besides the usual ones, such as ssh-rsa."""
    bucket: Annotated[Text, parsed_by(require_bucket, unless_expression=True)] | None = None
    """The bucket's name."""
    endpoint_url: Annotated[Text, parsed_by(require_endpoint, unless_expression=True)] | None = None
    """Of a service that speaks S3. The default is Amazon's, in the `region`."""
    region: Annotated[Text, parsed_by(require_region, unless_expression=True)] | None = None
    """us-east-1 unless set."""
    access_key: Text | None = None
    """The id of the access key."""
    secret_key: Text | None = None
    """The secret of the access key."""
    session_token: Text | None = None
    """Goes with temporary keys."""
    concurrency: Count = Field(8, ge=1, le=1_000)
    """How many requests may be in flight, over all steps, runs and workers."""
    rate: Annotated[float | None, BeforeValidator(_per_second), WithJsonSchema({"type": ["string", "number"]})] = None
    """A ceiling, such as 10/s or 100/5m."""
    auto_recover: bool = True
    """A rate limit holds back the whole connection. An export waits it out, and sends the record again."""
    recover_after: PositiveDuration = 60.0
    """The first wait after a rate limit that names none, and before a connection that is down is tried again."""
    rate_limited_when: Condition | None = None
    """A reply is a rate limit when this is true of `response`, whatever its status."""
    down_after: Count = Field(20, ge=0)
    """The connection is down after so many 5xx replies, timeouts or failed connections in a row. 0 turns that off."""
    probe: Probe | None = None
    """A read that finds out whether the API is up again. Without it, the next request that is waiting does."""

    @property
    def file_server(self) -> FileServerType | None:
        return FILE_SERVER_TYPES.get(self.type)

    @property
    def http_tls(self) -> Tls | None:
        return self.tls if isinstance(self.tls, Tls) else None

    @property
    def server(self) -> str | None:
        """What names a file server or a mail server."""
        return self.bucket or self.host

    @property
    def url_without_login(self) -> str | None:
        return self.url and re.sub(r"(?<=://).*@|\?.*", "", self.url)

    def expressions(self, name: str, adds: tuple[str, ...]) -> Iterable[Expressions]:
        """`adds` are the extra names of the request, with which the connection is evaluated."""
        written = self.model_dump(by_alias=True)
        yield Expressions((name, "rate_limited_when"), written.pop("rate_limited_when"), ("response",))
        for key in Login.reply_keys if self.auth and self.auth.login else ():
            field = written["auth"]["login"].pop(key)
            yield Expressions((name, "auth", "login", key), field, (*adds, "response"), is_sent=True)
        yield Expressions((name,), written, adds, is_sent=True)

    @model_validator(mode="after")
    def _require_fitting_keys(self) -> Self:
        foreign = set().union(*_OWN_KEYS.values()) - set(_OWN_KEYS[self.type])
        if key := min(self.model_fields_set & foreign, default=None):
            raise refusal(f"a connection of `type: {self.type}` does not take `{key}`", key)
        if self.file_server and not getattr(self, key := self.file_server.keys[0]):
            raise ValueError(f"the key `{key}` is required")
        if self.type == "s3" and not (self.access_key and self.secret_key):
            raise ValueError("`access_key` and `secret_key` are required. The worker's own credentials are never used")
        if self.type == "smtp":
            self._require_smtp_keys()
        elif isinstance(self.tls, str):
            raise refusal("must be a mapping, unless the connection has `type: smtp`", "tls")
        if self.type == "sql" and not self.url:
            raise ValueError("the key `url` is required")
        if self.base_url is not None and not may_be_absolute(self.base_url):
            raise refusal("must start with http:// or https://", "base_url")
        if self.auth and self.auth.login and not (self.base_url or may_be_absolute(self.auth.login.url)):
            message = "must start with http:// or https://, unless the connection has a `base_url`"
            raise refusal(message, "auth", "login", "url")
        if self.probe and self.base_url is None and not may_be_absolute(self.probe.url):
            raise refusal("must start with http:// or https://, unless there is a `base_url`", "probe", "url")
        return self

    def _require_smtp_keys(self) -> None:
        if not self.host:
            raise ValueError("the key `host` is required")
        if self.http_tls:
            raise refusal(f"must be {join_words(SMTP_PORTS, 'or')}. A private authority goes in `certificate`", "tls")
        if (self.username is None) != (self.password is None):
            raise ValueError("a login needs both `username` and `password`")

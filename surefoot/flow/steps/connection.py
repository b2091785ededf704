"""A connection: where an API or a file server is, how to log in, and how hard it may be pressed."""

import contextlib
import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from surefoot.flow.expressions import has_expression
from surefoot.flow.fields import Count, Model, Pairs, PositiveDuration, Text, refusal, word
from surefoot.flow.times import parse_duration

_WEB_KEYS = {"base_url", "headers", "auth"}
_FILE_KEYS = {"host", "port", "username", "password", "private_key", "host_key"}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)


def is_absolute(url: str) -> bool:
    return _SCHEME.match(url) is not None


def _web_address(url: str) -> str:
    url = url.strip()
    if is_absolute(url) and not url.lower().startswith(("http://", "https://")):
        raise ValueError("only http:// and https:// addresses can be called")
    return url


Url: TypeAlias = Annotated[Text, AfterValidator(_web_address)]


def may_be_absolute(url: str) -> bool:
    return is_absolute(url) or has_expression(url.partition("/")[0])


class BasicAuth(Model):
    username: Text
    password: Text = ""


class OAuth2(Model):
    token_url: Url
    client_id: Text
    client_secret: Text | None = None
    scope: Text | None = None
    refresh_token: Text | None = None
    """Without it, the client's own credentials are the grant."""
    client_auth: Annotated[Literal["basic", "body"], word("basic", "body")] = "basic"
    """How the client's id and secret are sent: as HTTP Basic, or in the form."""


class Auth(Model):
    bearer: Text | None = None
    basic: BasicAuth | None = None
    oauth2: OAuth2 | None = None

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if sum(way is not None for way in (self.bearer, self.basic, self.oauth2)) != 1:
            raise ValueError("`auth` takes exactly one of `bearer`, `basic` and `oauth2`")
        return self


def _per_second(value: Any) -> float:
    count, slash, span = str(value).replace(" ", "").partition("/")
    span = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hour": "h", "day": "d"}.get(span, span)
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if 0 < (rate := float(count) / (parse_duration(f"1{span}" if span.isalpha() else span) if slash else 1)) < 1e9:
            return rate
    raise ValueError(f"`{value}` is not a rate such as 10/s, 600/m or 100/5m")


class Connection(Model):
    type: Annotated[Literal["http", "ftp", "ftps", "sftp"], word("http", "ftp", "ftps", "sftp")] = "http"
    base_url: Url | None = None
    """What a step's relative `url` is added to. The headers and `auth` go to this origin only."""
    headers: Pairs = Field(default_factory=dict)
    auth: Auth | None = None
    host: Text | None = None
    port: Annotated[Count, Field(ge=1, le=65_535)] | None = None
    username: Text | None = None
    password: Text | None = None
    private_key: Text | None = None
    host_key: Text | None = None
    """The SFTP server's public key or its fingerprint. The default is the known-hosts file."""
    concurrency: Count = Field(8, ge=1, le=1_000)
    """How many requests may be in flight, over all steps, runs and workers."""
    rate: Annotated[float | None, BeforeValidator(_per_second), WithJsonSchema({"type": ["string", "number"]})] = None
    """A ceiling, such as 10/s or 100/5m."""
    auto_recover: bool = True
    """An export waits out a 429, and sends the record again."""
    recover_after: PositiveDuration = 60.0
    """The first such wait, unless the API names one."""

    @property
    def is_for_files(self) -> bool:
        return self.type != "http"

    @model_validator(mode="after")
    def _require_fitting_keys(self) -> Self:
        foreign = _WEB_KEYS if self.is_for_files else _FILE_KEYS
        foreign = foreign | ({"private_key", "host_key"} if self.type != "sftp" else set())
        if key := min(self.model_fields_set & foreign, default=None):
            raise refusal(f"a connection of `type: {self.type}` does not take `{key}`", key)
        if self.is_for_files and not self.host:
            raise ValueError("the key `host` is required")
        if self.base_url is not None and not may_be_absolute(self.base_url):
            raise refusal("must start with http:// or https://", "base_url")
        return self

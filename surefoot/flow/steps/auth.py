"""How a connection signs in."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from surefoot.flow.errors import join_words
from surefoot.flow.expressions import compile_template, has_expression
from surefoot.flow.fields import (
    AnyCase,
    Fields,
    Model,
    PlainText,
    PositiveDuration,
    Text,
    Url,
    may_be_absolute,
    parsed_by,
    refusal,
    require,
)
from surefoot.flow.masking import named_credentials
from surefoot.flow.steps.http import HEADER_NAME, Request
from surefoot.flow.steps.methods import Method
from surefoot.flow.times import parse_duration
from surefoot.flow.values import Json

HeaderName: TypeAlias = Annotated[
    PlainText,
    require(HEADER_NAME.fullmatch, "`{}` is not a valid header name"),
    require(lambda name: name.lower() not in ("content-length", "transfer-encoding"), "`{}` cannot be set as a header"),
]
_Algorithm: TypeAlias = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
_GRANT_KEYS = ("refresh_token", "authorize_url", "jwt")


def _reads_response(text: str) -> bool:
    return has_expression(text) and any(read.path[0] == "response" for read in compile_template(text).reads)


class BasicAuth(Model):
    username: Text
    """The user's name."""
    password: Text = ""
    """The password, from a secret."""


class ApiKey(Model):
    query: Annotated[PlainText, require(lambda name: name and not has_expression(name), "must be a name")] | None = None
    """The query parameter that carries the key."""
    header: HeaderName | None = None
    """The header that carries the key."""
    value: Text
    """The key, from a secret."""

    @model_validator(mode="after")
    def _require_one_place(self) -> Self:
        if (self.query is None) == (self.header is None):
            raise ValueError("`api_key` takes exactly one of `query` and `header`")
        return self


class Login(Request):
    """A request whose reply holds a token."""

    role: ClassVar[str] = "token"
    reply_keys: ClassVar[tuple[str, ...]] = ("token", "expires_in")  # their expressions read `response`

    url: Url
    """Where to log in."""
    method: Method = "POST"
    """The HTTP method, or an expression that gives it."""
    parse: AnyCase[Literal["json", "text"]] | None = None
    """`text` leaves the reply unparsed."""
    token: Annotated[Text, require(_reads_response, 'must read the reply, as in "{{{{ response.body.token }}}}"')]
    """An expression over `response`."""
    expires_in: Annotated[Text, parsed_by(parse_duration, unless_expression=True)] | None = None
    """A duration, or an expression over `response` that gives one. Without it, a token is used until it is refused."""
    header: HeaderName | None = None
    """The header whose value is the token. Without it, the token is a bearer token."""

    @property
    def request(self) -> dict[str, Json]:
        """The keys that make up the request, as they were written."""
        return self.model_dump(by_alias=True, exclude_unset=True, exclude={*self.reply_keys, "header", "timeout"})


class Jwt(Model):
    private_key: Text
    """An RSA or elliptic-curve key, in PEM form."""
    passphrase: Text | None = None
    """Of the private key."""
    claims: Fields = Field(default_factory=dict)
    """Such as `iss` and `sub`. `aud` is the `token_url` unless it is set. Null leaves a claim out."""
    key_id: Text | None = None
    """The `kid` of the JWT's header."""
    algorithm: AnyCase[_Algorithm] | None = None
    """The default is RS256 for an RSA key, and else the one for the key's curve."""
    lifetime: PositiveDuration = 180.0
    """Sets `exp`. Salesforce allows three minutes, and Google an hour."""


class OAuth2(Model):
    token_url: Url
    """Where tokens are requested."""
    client_id: Text | None = None
    """Required, except with `jwt`."""
    client_secret: Text | None = None
    """The client's secret, from a secret."""
    scope: Text | None = None
    """The scopes to ask for, with spaces between them."""
    refresh_token: Text | None = None
    """Without it, `authorize_url` and `jwt`, the client's own credentials are the grant."""
    authorize_url: Url | None = None
    """Where a person gives consent, after `surefoot connections authorize`."""
    jwt: Jwt | None = None
    """Makes a signed JWT the grant, as for a service account."""
    client_auth: AnyCase[Literal["basic", "body"]] = "basic"
    """How the client's id and secret are sent: as HTTP Basic, or in the form."""
    params: Fields = Field(default_factory=dict)
    """More fields for each token request, such as `audience`."""
    encoding: AnyCase[Literal["form", "json"]] = "form"
    """Of the token request's body."""
    authorized_as: SkipJsonSchema[str] = ""  # see `flow.accounts`

    @model_validator(mode="after")
    def _require_one_grant(self) -> Self:
        if len(given := [key for key in _GRANT_KEYS if getattr(self, key) is not None]) > 1:
            raise refusal(f"`{given[0]}` and `{given[1]}` are different grants. Keep one of them", given[1])
        if self.client_id is None and (self.jwt is None or self.client_secret is not None):
            raise ValueError("the key `client_id` is required")
        if self.jwt and self.client_id is None and "iss" not in self.jwt.claims:
            raise refusal("the claim `iss` is required, unless there is a `client_id`", "jwt")
        if self.authorize_url is not None and not may_be_absolute(self.authorize_url):
            raise refusal("must start with http:// or https://", "authorize_url")
        return self


class Auth(Model):
    # Each field is a kind of authentication, which the module of the same name in activities/net/auth carries out.
    bearer: Text | None = None
    """A token that is sent as `Authorization: Bearer …`."""
    basic: BasicAuth | None = None
    """HTTP Basic authentication."""
    api_key: ApiKey | None = None
    """A key that is sent in a header or in the query."""
    login: Login | None = None
    """A request whose reply holds a token."""
    oauth2: OAuth2 | None = None
    """Gets and renews OAuth2 tokens."""

    @property
    def kind(self) -> str:
        return next(kind for kind, settings in self if settings is not None)

    @property
    def needs_consent(self) -> bool:
        return bool(self.oauth2 and self.oauth2.authorize_url)

    def keys_in_clear(self) -> Iterable[str]:
        """An API key, or a password in a login, that is written in the file and so is not one of the secrets."""
        written = [self.api_key.value] if self.api_key else named_credentials(self.login and self.login.request)
        return [text for text in written if text and not has_expression(text)]

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if sum(settings is not None for _, settings in self) != 1:
            raise ValueError("`auth` takes exactly one of " + join_words((f"`{kind}`" for kind, _ in self), "and"))
        return self

"""The models of a webhook trigger: how its sender authenticates, and what it is told."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from surefoot.flow.errors import join_words, suggest
from surefoot.flow.expressions import Read, compile_template, has_expression
from surefoot.flow.fields import AnyCase, Model, Pairs, PlainText, Structure, Text, expressions_in, refusal, require
from surefoot.flow.steps.http import HEADER_NAME
from surefoot.flow.values import Json, KeyPath, as_text, dump_excerpt

Scheme: TypeAlias = Literal["github", "stripe", "shopify", "slack", "standard", "custom"]
STATUSES_WITHOUT_BODY = (204, 205, 304)
CREDENTIAL_HEADERS = (
    "authorization",
    "proxy-authorization",
    "cookie",
    "x-hub-signature",
    "x-hub-signature-256",
    "stripe-signature",
    "x-shopify-hmac-sha256",
    "x-slack-signature",
)
_SERVERS_HEADERS = ("content-length", "transfer-encoding", "connection", "keep-alive", "upgrade", "trailer", "date")
_REPLY_NAMES = ("trigger", "output", "run", "now", "vars")
_FIELDS = {"trigger": ("body", "headers", "query"), "run": ("id", "url", "startedAt")}


def _reads_only(root: str) -> AfterValidator:
    def check(text: str) -> str:
        if not text.strip():
            raise ValueError("must not be empty")
        template = compile_template(text)
        known = (root, "vars", *template.own_names)
        if others := [read.path[0] for read in template.reads if read.path[0] not in known]:
            raise ValueError(f"only `{root}` and `vars` can be read here, not `{others[0]}`")
        return text

    return AfterValidator(check)


Credential: TypeAlias = Annotated[Text, _reads_only("secrets")]


class Hmac(Model):
    scheme: AnyCase[Scheme]
    """Whose way of signing the sender uses."""
    secret: Credential
    """The signing key, from a secret."""
    header: Annotated[str, require(HEADER_NAME.fullmatch, "`{}` is not a valid header name")] | None = None
    """For the custom scheme, the header that holds the signature of the body."""
    algorithm: AnyCase[Literal["sha256", "sha1", "sha384", "sha512", "md5"]] = "sha256"
    """The custom scheme's hash function."""
    encoding: AnyCase[Literal["hex", "base64"]] = "hex"
    """How the custom scheme writes the signature."""
    prefix: PlainText = ""
    """The text before the signature, such as `sha256=`."""

    @model_validator(mode="after")
    def _require_keys_of_scheme(self) -> Self:
        if self.scheme == "custom" and self.header is None:
            raise ValueError("the custom scheme needs the `header` that holds the signature")
        if self.scheme != "custom" and (key := min(self.model_fields_set - {"scheme", "secret"}, default=None)):
            raise refusal(f"`{key}` goes with `scheme: custom`", key)
        return self


def read_status(value: Json) -> int:
    if (text := as_text(value).strip()) not in map(str, range(200, 600)):
        raise ValueError(f"the status must be a whole number from 200 to 599, not {dump_excerpt(value)}")
    return int(text)


def require_reply_header(name: str) -> None:
    if not HEADER_NAME.fullmatch(name) or name.lower() in _SERVERS_HEADERS:
        raise ValueError(f"{dump_excerpt(name)} cannot be set as a header")


_Status: TypeAlias = Annotated[
    Structure,
    AfterValidator(lambda value: value if has_expression(value) else read_status(value)),
    WithJsonSchema({"type": ["integer", "string"], "minimum": 200, "maximum": 599}),
]


class Reply(Model):
    """What the sender is told: once the run is durably started, or at its end if this reads `output`."""

    status: _Status = 200
    """The reply's HTTP status."""
    headers: Pairs = Field(default_factory=dict)
    """The reply's headers, by name."""
    json_body: Structure = Field(None, alias="json")
    """The reply's body, which is sent as JSON."""
    body: Text | None = None
    """The reply's body as text."""

    @property
    def has_json(self) -> bool:
        return "json_body" in self.model_fields_set

    @property
    def parts(self) -> dict[str, Any]:
        return {"status": self.status, "headers": self.headers, "json": self.json_body, "body": self.body}

    def reads(self) -> Iterator[tuple[KeyPath, Read]]:
        for path, text in expressions_in(self.parts):
            template = compile_template(text)
            yield from ((path, read) for read in template.reads if read.path[0] not in template.own_names)

    @property
    def reads_output(self) -> bool:
        return any(read.path[0] == "output" for _, read in self.reads())

    @model_validator(mode="after")
    def _require_fitting_body(self) -> Self:
        if self.has_json and self.body is not None:
            raise ValueError("a reply takes only one of `json` and `body`")
        if self.status in STATUSES_WITHOUT_BODY and (self.has_json or self.body):
            raise refusal(f"a reply with the status {self.status} has no body", "status")
        return self

    @model_validator(mode="after")
    def _require_valid_headers(self) -> Self:
        for name in self.headers if isinstance(self.headers, dict) else ():
            try:
                if not has_expression(name):
                    require_reply_header(name)
            except ValueError as error:
                raise refusal(str(error), "headers", name) from None
        return self

    @model_validator(mode="after")
    def _require_known_names(self) -> Self:
        for path, read in self.reads():
            if read.path[0] not in _REPLY_NAMES:
                hint = ". Put what the sender needs in the flow's `output`" if read.step else ""
                names = join_words([f"`{name}`" for name in _REPLY_NAMES], "and")
                raise refusal(f"only {names} can be read here, not `{read.path[0]}`{hint}", *path)
            if message := _unknown_field(read, _FIELDS.get(str(read.path[0]))):
                raise refusal(message, *path)
        return self

    def unknown_outputs(self, output: Json) -> Iterator[tuple[KeyPath, str]]:
        """Yields each read that the flow's `output`, as it is written, cannot satisfy."""
        has_known_keys = isinstance(output, dict) and not any(map(has_expression, output))
        for path, read in self.reads():
            if read.path[0] == "output" and output is None:
                yield path, "the reply reads `output`, and the flow has none"
            elif read.path[0] == "output" and has_known_keys and (message := _unknown_field(read, tuple(output))):
                yield path, message


def _unknown_field(read: Read, fields: tuple[str, ...] | None) -> str | None:
    if fields is None or read.guarded or len(read.path) < 2 or read.path[1] in (*fields, None):
        return None
    return f"`{read.path[0]}` has no `{read.path[1]}`. {suggest(str(read.path[1]), fields)}"


class Webhook(Model):
    token: Credential | None = None
    """The sender must send it as `Authorization: Bearer …`."""
    hmac: Hmac | None = None
    """The sender must sign the body."""
    public: bool = False
    """Takes deliveries from anyone, with no credential."""
    dedupe: Annotated[Text, _reads_only("trigger")] | None = None
    """Deliveries for which this expression has the same value share one run."""
    while_paused: AnyCase[Literal["hold", "refuse"]] | None = None
    """The default is `hold` for the github and shopify schemes, and `refuse` otherwise."""
    reply: Reply | None = None
    """The default is a 202 with the run's id."""

    @model_validator(mode="after")
    def _require_one_check(self) -> Self:
        if (self.token is not None) + (self.hmac is not None) + self.public != 1:
            raise ValueError("a webhook takes exactly one of `token`, `hmac` and `public: true`")
        if self.dedupe is not None and not has_expression(self.dedupe):
            raise refusal("must be an expression over `trigger`, or only the first delivery would ever run", "dedupe")
        return self

    @model_validator(mode="after")
    def _refuse_reading_credentials(self) -> Self:
        reads: list[tuple[KeyPath, Read]] = [(("dedupe",), read) for read in compile_template(self.dedupe or "").reads]
        reads += [(("reply", *path), read) for path, read in self.reply.reads()] if self.reply else []
        for path, read in reads:
            if read.path[:2] == ("trigger", "headers") and read.path[-1] in self.credential_headers:
                raise refusal(f"the header {read.path[-1]} is a credential, and a flow never sees it", *path)
        return self

    @property
    def credential(self) -> str | None:
        return self.hmac.secret if self.hmac else self.token

    @property
    def reads_vars(self) -> bool:
        texts = expressions_in([self.credential, self.dedupe, self.reply and self.reply.parts])
        return any(read.path[0] == "vars" for _, text in texts for read in compile_template(text).reads)

    @property
    def scheme(self) -> Scheme | None:
        return self.hmac.scheme if self.hmac else None

    @property
    def credential_headers(self) -> tuple[str, ...]:
        """The headers that the flow never sees."""
        if self.hmac and self.hmac.header:
            return (*CREDENTIAL_HEADERS, self.hmac.header.lower())
        return CREDENTIAL_HEADERS + (("webhook-signature", "svix-signature") if self.scheme == "standard" else ())

    @property
    def holds(self) -> bool:
        """By default for GitHub, which never resends a refused delivery, and Shopify, which would unsubscribe."""
        return self.scheme in ("github", "shopify") if self.while_paused is None else self.while_paused == "hold"

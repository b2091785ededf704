"""The steps that call a third-party service: `llm`, `slack`, `discord` and `telegram`."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from surefoot.flow.answer_schema import schema_problem
from surefoot.flow.fields import (
    AnyCase,
    Count,
    Identifier,
    Pairs,
    PositiveDuration,
    Structure,
    Text,
    Url,
    expressions_in,
    may_be_absolute,
    refusal,
)
from surefoot.flow.plan import Effect
from surefoot.flow.retry import Retry, retry_shorthand
from surefoot.flow.steps.base import Catalog, EffectStep, Expressions
from surefoot.flow.values import Json, kind_of


class ServiceStep(EffectStep):
    """A step that calls a third-party service, or a server with the same API."""

    base_url: Url | None = None
    """A compatible or local server, in place of the service's own."""
    connection: Identifier | None = None
    """The name of a connection, which has the address, the login and the limits."""
    timeout: PositiveDuration = 30.0
    """The time limit for the whole request."""

    @property
    def is_redirected(self) -> bool:
        return self.base_url is not None or self.connection is not None

    @model_validator(mode="after")
    def _require_one_address(self) -> Self:
        if self.base_url is not None and self.connection is not None:
            raise refusal("a step takes either `base_url` or `connection`. Put it in the connection", "base_url")
        if self.base_url is not None and not may_be_absolute(self.base_url):
            raise refusal("must start with http:// or https://", "base_url")
        if self.retry.until is not None:
            raise refusal("only an `http` step can be polled", "retry", "until")
        return self

    def expressions(self) -> Iterable[Expressions]:
        return [Expressions(("base_url",), self.base_url, is_sent=True), *super().expressions()]


class LlmRetry(Retry):
    max_interval: PositiveDuration = 10.0
    """The longest exponential wait."""
    max_elapsed: PositiveDuration = 30.0
    """No attempt starts later than this after the first."""


def _json_schema(schema: Json) -> Json:
    if not any(expressions_in(schema)) and (problem := schema_problem(schema)):
        raise ValueError(problem)
    return schema


class LlmStep(ServiceStep):
    """Asks a language model."""

    usual_effect = Effect.READ
    sent_keys = ("model", "prompt", "system", "api_key", "answer_schema")

    type: Literal["llm"] = "llm"
    provider: AnyCase[Literal["openai", "anthropic"]] = "openai"
    """`openai` is any chat-completions API."""
    model: Text
    """The provider's name for the model."""
    prompt: Text
    """What the model is asked."""
    system: Text | None = None
    """Instructions that come before the prompt."""
    api_key: Text | None = None
    """The provider's key, from a secret."""
    answer_schema: Annotated[Pairs, AfterValidator(_json_schema)] | None = Field(None, alias="schema")
    """A JSON Schema. The answer is checked against it, and is the output's `json`."""
    max_tokens: Annotated[Count, Field(ge=1)] | None = None
    """The most tokens that the answer may have."""
    timeout: PositiveDuration = 120.0
    """The time limit for the whole request."""
    retry: Annotated[LlmRetry, BeforeValidator(retry_shorthand, json_schema_input_type=LlmRetry | bool)] = Field(
        default_factory=LlmRetry
    )
    """Which failures are tried again, and after how long."""

    @model_validator(mode="after")
    def _require_key(self) -> Self:
        if self.api_key is None and not self.is_redirected:
            raise ValueError("the key `api_key` is required, unless the step has a `base_url` or a `connection`")
        return self


class MessageStep(ServiceStep):
    usual_effect = Effect.WRITE

    text: Text
    """Plain text. If it is longer than the service allows, it is cut and ends in an ellipsis."""


class WebhookStep(MessageStep):
    sent_keys = ("webhook_url", "text")

    webhook_url: Url = ""
    """With a `base_url`, only its path and query are used."""

    @model_validator(mode="after")
    def _require_webhook(self) -> Self:
        if not (self.is_redirected or self.webhook_url):
            raise ValueError("the key `webhook_url` is required")
        if not (self.is_redirected or may_be_absolute(self.webhook_url)):
            raise refusal("must start with http:// or https://", "webhook_url")
        return self


class SlackStep(WebhookStep):
    """Posts a message through a Slack incoming webhook."""

    type: Literal["slack"] = "slack"


class DiscordStep(WebhookStep):
    """Posts a message through a Discord webhook."""

    type: Literal["discord"] = "discord"


def _chat(value: Json) -> Json:
    if type(value) not in (int, str):
        raise ValueError(f"must be a chat's whole number or a channel's @name, not {kind_of(value)}")
    return value


class TelegramStep(MessageStep):
    """Sends a message as a Telegram bot."""

    sent_keys = ("token", "chat_id", "text")

    type: Literal["telegram"] = "telegram"
    token: Text
    """The bot's token, from a secret."""
    chat_id: Annotated[Structure, AfterValidator(_chat), WithJsonSchema({"type": ["string", "integer"]})]
    """A chat's number, or a channel's @name."""


STEPS: Catalog = {"llm": LlmStep, "slack": SlackStep, "discord": DiscordStep, "telegram": TelegramStep}

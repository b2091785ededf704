"""The Solana steps, and `x402`."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, WithJsonSchema, model_validator

from surefoot.flow.expressions import compile_template, has_expression
from surefoot.flow.fields import (
    AnyCase,
    Identifier,
    Model,
    PositiveDuration,
    Structure,
    Text,
    Url,
    may_be_absolute,
    refusal,
    require,
)
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import Catalog, Expressions, Step
from surefoot.flow.steps.http import HttpStep
from surefoot.flow.steps.services import ServiceStep
from surefoot.flow.values import Json, KeyPath, dump_excerpt

MOST_BASE_UNITS = 2**64 - 1
BASIS_POINTS = 10_000


def whole_number(value: Json, least: int, most: int) -> int:
    """Accepts digits as text, since APIs and the command line give large amounts that way. Refuses floats."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,20}", value.strip()):
        value = int(value)
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"must be a whole number from {least} to {most}, not {dump_excerpt(value, 60)}")
    return value


def _whole(least: int, most: int) -> AfterValidator:
    return AfterValidator(lambda value: value if has_expression(value) else whole_number(value, least, most))


def _from_a_secret(text: str) -> str:
    if not (has_expression(text) and any(read.secret for read in compile_template(text).reads)):
        raise ValueError('a wallet\'s key must come from a secret, as in "{{ secrets.WALLET }}"')
    return text


_Whole: TypeAlias = Annotated[Structure, WithJsonSchema({"type": ["integer", "string"]})]
Amount: TypeAlias = Annotated[_Whole, _whole(1, MOST_BASE_UNITS)]
Ceiling: TypeAlias = Annotated[_Whole, _whole(0, MOST_BASE_UNITS)]
WalletKey: TypeAlias = Annotated[Text, AfterValidator(_from_a_secret)]
BaseUrl: TypeAlias = Annotated[Url, require(may_be_absolute, "must start with http:// or https://")]


class SolanaServiceStep(ServiceStep):
    """Calls Jupiter or a Solana node."""

    usual_effect = Effect.READ


class UsesNode(Model):
    """The keys of a step that needs a Solana node as well as its own `connection`."""

    rpc_url: BaseUrl | None = None
    """The Solana node. The default is the public one."""
    rpc_connection: Identifier | None = None
    """The name of a connection to the Solana node."""

    def calls(self) -> Mapping[KeyPath, Step]:
        assert isinstance(self, Step)
        return {(): self, ("rpc_connection",): SolanaServiceStep(type="rpc", connection=self.rpc_connection)}


class TokenPriceStep(SolanaServiceStep):
    """Reads tokens' prices in US dollars from Jupiter."""

    sent_keys = ("api_key", "mints")

    type: Literal["token_price"] = "token_price"
    api_key: Text | None = None
    """A key for Jupiter's API, from a secret."""
    mints: Annotated[Structure, WithJsonSchema({"type": ["array", "string"]})]
    """The tokens' addresses."""


class TokenFeedStep(SolanaServiceStep):
    """Lists new or trending tokens from Jupiter."""

    sent_keys = ("api_key", "launchpad", "limit")

    type: Literal["token_feed"] = "token_feed"
    api_key: Text | None = None
    """A key for Jupiter's API, from a secret."""
    feed: AnyCase[Literal["recent", "trending"]] = "recent"
    """Which tokens to list."""
    interval: AnyCase[Literal["5m", "1h", "6h", "24h"]] = "1h"
    """The period that the `trending` feed covers."""
    launchpad: Text | None = None
    """Keeps only the tokens that were launched there, such as pump.fun."""
    limit: Annotated[_Whole, _whole(1, 100)] = 100
    """The most tokens to list."""


class SolanaBalanceStep(SolanaServiceStep):
    """Reads how much SOL, or of a token, an address holds."""

    sent_keys = ("address", "mint")

    type: Literal["solana_balance"] = "solana_balance"
    address: Text
    """The address whose balance is read."""
    mint: Text | None = None
    """The token's address. The default is SOL."""


class TransactionStep(SolanaServiceStep):
    usual_effect = Effect.WRITE
    extra = "solana"

    wallet: WalletKey
    """The private key that pays, from a secret."""
    amount: Amount
    """The amount in base units, such as lamports."""
    timeout: PositiveDuration = 120.0
    """How long to wait for the chain to confirm the transaction, or for it to expire."""

    @model_validator(mode="after")
    def _require_write(self) -> Self:
        if self.actual_effect is not Effect.WRITE:
            raise refusal(f"a `{self.type}` step is always a write", "effect")
        return self

    @property
    def can_verify(self) -> bool:
        return True


class SolanaTransferStep(TransactionStep):
    """Sends SOL or a token."""

    sent_keys = ("wallet", "to", "amount", "mint")

    type: Literal["solana_transfer"] = "solana_transfer"
    to: Text
    """The recipient's address."""
    mint: Text | None = None
    """The token's address. The default is SOL."""


class TokenSwapStep(UsesNode, TransactionStep):
    """Swaps one token for another along Jupiter's route."""

    sent_keys = ("api_key", "rpc_url", "wallet", "from_mint", "to_mint", "amount", "slippage_bps", "max_fee")

    type: Literal["token_swap"] = "token_swap"
    api_key: Text | None = None
    """A key for Jupiter's API, from a secret."""
    from_mint: Text
    """The address of the token to sell."""
    to_mint: Text
    """The address of the token to buy."""
    slippage_bps: Annotated[_Whole, _whole(0, BASIS_POINTS)] = 50
    """How much worse than quoted the result may be, in hundredths of a percent."""
    max_fee: Ceiling = 5_000_000
    """The most lamports that may go to fees and tips."""


class X402Step(UsesNode, HttpStep):
    """Makes an HTTP request, and pays for it on Solana if the answer is 402."""

    extra = "solana"

    type: Literal["x402"] = "x402"  # type: ignore[assignment]
    base_url: BaseUrl | None = None
    """The seller's address if `url` is relative. If `url` is absolute, this is the Solana node."""
    wallet: WalletKey
    """The private key that pays, from a secret."""
    max_amount: Ceiling
    """The most that may be paid, in base units of `mint`."""
    mint: Text | None = None
    """The only token that the step may pay with. The default is USDC."""
    network: AnyCase[Literal["mainnet", "devnet", "testnet"]] | None = None
    """The only network that the step may pay on. The default is any of them."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_repeats(cls, data: Any) -> Any:
        if isinstance(data, dict) and "paginate" in data:
            raise refusal("an `x402` step pays once, so it cannot be paginated", "paginate")
        if isinstance(data, dict) and str(data.get("effect")).lower() == Effect.READ:
            raise refusal("an `x402` step pays, so it cannot be a read", "effect")
        return data

    def default_effect(self) -> Effect:
        return Effect.IDEMPOTENT if self.idempotency_key else Effect.WRITE

    @property
    def whole_url(self) -> str:
        if self.base_url is None or may_be_absolute(self.url):
            return self.url
        return f"{self.base_url.rstrip('/')}/{self.url.lstrip('/')}"

    @property
    def node_url(self) -> str | None:
        """Falls back to `base_url`, so that a step aimed at a local service never reaches a public network."""
        is_base_free = may_be_absolute(self.url) and self.rpc_connection is None
        return self.rpc_url or (self.base_url if is_base_free else None)

    def urls(self) -> dict[KeyPath, str]:
        return super().urls() | {("url",): self.whole_url}

    def expressions(self) -> Iterable[Expressions]:
        yield from super().expressions()
        for key in ("base_url", "wallet", "max_amount", "mint", "rpc_url"):
            yield Expressions((key,), getattr(self, key), is_sent=True)


STEPS: Catalog = {
    "token_price": TokenPriceStep,
    "token_feed": TokenFeedStep,
    "solana_balance": SolanaBalanceStep,
    "solana_transfer": SolanaTransferStep,
    "token_swap": TokenSwapStep,
    "x402": X402Step,
}

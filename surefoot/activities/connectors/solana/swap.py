"""The `token_swap` step, through `/build` of Jupiter's Swap API v2.

That gives instructions, where `/order` gives a finished transaction. So the wallet is the payer, the blockhash and its
expiry come from our own node, and there is room for the memo.
"""

import base64
import contextlib

from solders.address_lookup_table_account import AddressLookupTable, AddressLookupTableAccount
from solders.compute_budget import set_compute_unit_limit
from solders.instruction import AccountMeta, Instruction
from solders.message import MessageV0
from solders.pubkey import Pubkey
from spl.token.constants import WRAPPED_SOL_MINT as SOL

from surefoot.activities.connectors.solana.confirmation import ValidityWindow, latest_blockhash
from surefoot.activities.connectors.solana.endpoint import Jupiter, parsing
from surefoot.activities.connectors.solana.fields import number_of
from surefoot.activities.connectors.solana.node import CONFIRMED, Node
from surefoot.activities.connectors.solana.simulation import SwapLimits, check_swap, simulate, swap_refused
from surefoot.activities.connectors.solana.transaction import TransactionOperation
from surefoot.activities.connectors.solana.wallet import address_of, find_token, require_funds
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Preview
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps.solana import BASIS_POINTS, TokenSwapStep
from surefoot.flow.values import Json

_MOST_COMPUTE_UNITS = 1_400_000
_ROUTE_ACCOUNTS = 56  # of the 64 that a transaction may use, which leaves room for the memo and the setup


class SwapOperation(TransactionOperation):
    def __init__(self, context: StepContext[TokenSwapStep]) -> None:
        self._from, self._to = address_of(context, "from_mint"), address_of(context, "to_mint")
        self._amount, self._max_fee = number_of(context, "amount", 1), number_of(context, "max_fee", 0)
        self._slippage = number_of(context, "slippage_bps", 0, BASIS_POINTS)
        if self._from == self._to:
            raise StepError(Code.CONFIG_ERROR, "`from_mint` and `to_mint` are the same")
        jupiter = Jupiter(context)
        super().__init__(context, _node_for(context, jupiter), self._from, self._to, self._amount, self._slippage)
        self._jupiter, jupiter.log = jupiter, self._log

    def preview(self) -> Preview:
        terms = {"fromMint": str(self._from), "toMint": str(self._to), "amount": self._amount}
        return Preview("SWAP", f"solana:{self._wallet}", terms | {"slippageBps": self._slippage})

    async def compose(self) -> tuple[MessageV0, ValidityWindow, Json]:
        node, wallet = self._node, self._wallet
        if self._from != SOL:
            await require_funds(node, await find_token(node, self._from), wallet, self._amount)
        instructions, table_addresses, quoted = await self._route()
        tables = await self._tables(table_addresses)
        blockhash, validity = await latest_blockhash(node)

        def compiled(units: int) -> MessageV0:
            everything = [set_compute_unit_limit(units), *instructions, self._memo]
            try:
                return MessageV0.try_compile(wallet, everything, tables, blockhash)
            except Exception as error:  # solders raises a type of its own
                raise swap_refused(f"its instructions do not make a transaction: {error}") from None

        # The priority fee is paid on the limit, so that is set a fifth above what the route needs.
        trial = await simulate(node, compiled(_MOST_COMPUTE_UNITS), [])
        with parsing("The simulation"):
            message = compiled(min(trial["unitsConsumed"] * 6 // 5, _MOST_COMPUTE_UNITS))
        writable = [meta.pubkey for one in instructions for meta in one.accounts if meta.is_writable]
        least_out = quoted * (BASIS_POINTS - self._slippage) // BASIS_POINTS
        limits = SwapLimits(wallet, self._from, self._to, self._amount, least_out, self._max_fee)
        expected = await check_swap(node, message, list(dict.fromkeys([wallet, *writable])), limits)
        return message, validity, {"wallet": str(wallet), "to": str(self._to), "in": self._amount, "out": expected}

    async def _route(self) -> tuple[list[Instruction], list[Pubkey], int]:
        route = await self._jupiter.get(
            "/swap/v2/build",
            inputMint=str(self._from),
            outputMint=str(self._to),
            amount=self._amount,
            taker=str(self._wallet),
            slippageBps=self._slippage,
            maxAccounts=_ROUTE_ACCOUNTS,
        )
        with parsing("Jupiter's route"):
            listed = [
                *(route.get("computeBudgetInstructions") or ()),
                *(route.get("setupInstructions") or ()),
                route["swapInstruction"],
                route.get("cleanupInstruction"),
                *(route.get("otherInstructions") or ()),
            ]
            tables = [Pubkey.from_string(address) for address in route.get("addressesByLookupTableAddress") or ()]
            return [_instruction(one) for one in listed if one], tables, int(route["outAmount"])

    async def _tables(self, addresses: list[Pubkey]) -> list[AddressLookupTableAccount]:
        """Reads them from the chain, since false contents from the API could hide which accounts the swap touches."""
        accounts = await self._node.accounts(addresses)
        with parsing("A lookup table"):
            return [
                AddressLookupTableAccount(address, AddressLookupTable.deserialize(account.data).addresses)
                for address, account in zip(addresses, accounts, strict=True)
                if account
            ]

    async def result(self, note: Json) -> Json:
        """A confirmed swap has succeeded, even if the node cannot show what it brought."""
        if not (details := note["details"]):  # the step was a transfer when it was signed
            return await super().result(note)
        output = {"signature": note["signature"], "inAmount": details["in"]}
        with contextlib.suppress(StepError), parsing("The transaction"):
            options = CONFIRMED | {"encoding": "json", "maxSupportedTransactionVersion": 0}
            landed = await self._node.call("getTransaction", note["signature"], options)
            return output | {"outAmount": _received(landed["meta"], details["wallet"], details["to"])}
        return output | {"outAmount": details["out"], "estimated": True}


def _node_for(context: StepContext[TokenSwapStep], jupiter: Jupiter) -> Node:
    """A step that has been pointed away from Jupiter, as for a test, must not reach mainnet unasked."""
    step = context.step
    if step.rpc_url or step.rpc_connection or jupiter.is_official:
        return Node(context, step.rpc_url, step.rpc_connection)
    node = Node(context, step.base_url, step.connection)
    node.hints |= dict.fromkeys((400, 404, 405), "If the Solana node is not at `base_url` too, set `rpc_url`.")
    return node


def _instruction(described: Json) -> Instruction:
    accounts = [
        AccountMeta(Pubkey.from_string(one["pubkey"]), one["isSigner"], one["isWritable"])
        for one in described["accounts"]
    ]
    return Instruction(Pubkey.from_string(described["programId"]), base64.b64decode(described["data"]), accounts)


def _received(meta: Json, wallet: str, mint: str) -> int:
    before, after = (
        [one for one in meta[key] if one.get("owner") == wallet] for key in ("preTokenBalances", "postTokenBalances")
    )
    if mint == str(SOL):  # it arrives unwrapped, in the account that also pays the fee
        ours = {0, *(one["accountIndex"] for one in (*before, *after))}
        return int(sum(meta["postBalances"][index] - meta["preBalances"][index] for index in ours) + meta["fee"])
    old, new = (
        sum(int(one["uiTokenAmount"]["amount"]) for one in held if one["mint"] == mint) for held in (before, after)
    )
    return new - old

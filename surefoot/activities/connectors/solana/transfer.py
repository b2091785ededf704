"""The `solana_transfer` step."""

from solders.instruction import Instruction
from solders.message import MessageV0
from solders.pubkey import Pubkey
from solders.system_program import transfer
from spl.token.instructions import create_idempotent_associated_token_account

from surefoot.activities.connectors.solana import wallet
from surefoot.activities.connectors.solana.confirmation import ValidityWindow, latest_blockhash
from surefoot.activities.connectors.solana.fields import number_of
from surefoot.activities.connectors.solana.node import Node
from surefoot.activities.connectors.solana.transaction import TransactionOperation
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Preview
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps.solana import SolanaTransferStep
from surefoot.flow.values import Json


class TransferOperation(TransactionOperation):
    def __init__(self, context: StepContext[SolanaTransferStep]) -> None:
        step = context.step
        self._to, self._amount = wallet.address_of(context, "to"), number_of(context, "amount", 1)
        self._mint = None if step.mint is None else wallet.address_of(context, "mint")
        super().__init__(context, Node(context, step.base_url, step.connection), self._to, self._amount, self._mint)

    def preview(self) -> Preview:
        terms = {"to": str(self._to), "amount": self._amount, "mint": self._mint and str(self._mint)}
        return Preview("TRANSFER", f"solana:{self._wallet}", terms)

    async def compose(self) -> tuple[MessageV0, ValidityWindow, Json]:
        if self._mint is None:
            moves = [transfer({"from_pubkey": self._wallet, "to_pubkey": self._to, "lamports": self._amount})]
        else:
            moves = await self._move_tokens(self._mint)
        blockhash, validity = await latest_blockhash(self._node)
        return MessageV0.try_compile(self._wallet, [*moves, self._memo], [], blockhash), validity, None

    async def _move_tokens(self, mint: Pubkey) -> list[Instruction]:
        token = await wallet.find_token(self._node, mint)
        await wallet.require_funds(self._node, token, self._wallet, self._amount)
        (recipient,) = await self._node.accounts([self._to], wallet.KIND_BYTES)
        if recipient is None or recipient.program not in wallet.TOKEN_PROGRAMS:
            return [
                create_idempotent_associated_token_account(self._wallet, self._to, mint, token.program),
                token.transfer(self._wallet, token.account_of(self._to), self._amount),
            ]
        # Nobody can sign for a token account or a mint, so tokens that were put in its name would be lost.
        if (holding := wallet.as_token_account(recipient)) is None or holding.mint != mint:
            message = f"`to` is a mint, or an account of another token: {self._to}"
            raise StepError(Code.CONFIG_ERROR, message, "Give the address of the recipient's wallet.")
        return [token.transfer(self._wallet, self._to, self._amount)]

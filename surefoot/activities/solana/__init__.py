"""The Solana steps, and `x402`."""

from surefoot.activities.attempt import Prepare

STEPS: dict[str, Prepare] = {}

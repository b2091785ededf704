"""The Solana steps, and `x402`."""

from surefoot.flow.steps.base import Catalog

STEPS: Catalog = {}

"""`llm`, `slack`, `discord` and `telegram`."""

from surefoot.flow.steps.base import Catalog

STEPS: Catalog = {}

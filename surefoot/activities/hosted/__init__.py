"""Language models and chat messages."""

from surefoot.activities.attempt import Prepare

STEPS: dict[str, Prepare] = {}

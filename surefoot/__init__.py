"""API-integration flows on Temporal that never send a write twice and never lose a record."""

from typing import TYPE_CHECKING, Any

from surefoot.exceptions import (
    BadInputError,
    FlowError,
    NotFoundError,
    NoWorkerError,
    RefusedError,
    SurefootError,
    TransientError,
    UnavailableError,
)

if TYPE_CHECKING:
    from surefoot.client.client import Client
    from surefoot.client.error_queue.models import ErrorStats, QueuedError, ResolveCounts, RetryCounts
    from surefoot.client.flows import FlowSummary
    from surefoot.client.reports import RunReport, RunSummary, RunWarning, StepReport
    from surefoot.client.worker_plugin import WorkerPlugin
    from surefoot.drill.session import Drill
    from surefoot.flow.model import Flow
    from surefoot.once_decorator import NotAppliedError, once
    from surefoot.plugins import step
    from surefoot.settings import Settings

__all__ = [
    "BadInputError",
    "Client",
    "Drill",
    "ErrorStats",
    "Flow",
    "FlowError",
    "FlowSummary",
    "NoWorkerError",
    "NotAppliedError",
    "NotFoundError",
    "QueuedError",
    "RefusedError",
    "ResolveCounts",
    "RetryCounts",
    "RunReport",
    "RunSummary",
    "RunWarning",
    "Settings",
    "StepReport",
    "SurefootError",
    "TransientError",
    "UnavailableError",
    "WorkerPlugin",
    "once",
    "step",
]

# Imported on first use, so that the command starts fast.
_HOMES = {
    "Client": "client.client",
    "Drill": "drill.session",
    "ErrorStats": "client.error_queue.models",
    "Flow": "flow.model",
    "FlowSummary": "client.flows",
    "NotAppliedError": "once_decorator",
    "QueuedError": "client.error_queue.models",
    "ResolveCounts": "client.error_queue.models",
    "RetryCounts": "client.error_queue.models",
    "RunReport": "client.reports",
    "RunSummary": "client.reports",
    "RunWarning": "client.reports",
    "Settings": "settings",
    "once": "once_decorator",
    "StepReport": "client.reports",
    "WorkerPlugin": "client.worker_plugin",
    "step": "plugins",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
        # Temporal's sandbox passes a module through only if it is imported this way, and not by importlib.
        return getattr(__import__(f"surefoot.{_HOMES[name]}", fromlist=[name]), name)

"""API-integration flows on Temporal that never send a write twice and never lose a record."""

import contextlib
import sys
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
    from surefoot.client.run_flow import run_flow
    from surefoot.client.worker_plugin import WorkerPlugin
    from surefoot.drill.session import Drill
    from surefoot.flow.model import Flow
    from surefoot.once_decorator import NotAppliedError, once
    from surefoot.plugin_api import Connection, File, Reply, RequestError
    from surefoot.plugins import step
    from surefoot.settings import Settings

__all__ = [
    "BadInputError",
    "Client",
    "Connection",
    "Drill",
    "ErrorStats",
    "File",
    "Flow",
    "FlowError",
    "FlowSummary",
    "NoWorkerError",
    "NotAppliedError",
    "NotFoundError",
    "QueuedError",
    "RefusedError",
    "Reply",
    "RequestError",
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
    "run_flow",
    "step",
]

# Imported on first use, so that the command starts fast.
_HOMES = {
    "Client": "client.client",
    "Connection": "plugin_api",
    "Drill": "drill.session",
    "ErrorStats": "client.error_queue.models",
    "File": "plugin_api",
    "Flow": "flow.model",
    "FlowSummary": "client.flows",
    "NotAppliedError": "once_decorator",
    "QueuedError": "client.error_queue.models",
    "Reply": "plugin_api",
    "RequestError": "plugin_api",
    "ResolveCounts": "client.error_queue.models",
    "RetryCounts": "client.error_queue.models",
    "RunReport": "client.report_payloads",  # which teaches Temporal's converters about it
    "RunSummary": "client.reports",
    "RunWarning": "client.reports",
    "Settings": "settings",
    "once": "once_decorator",
    "StepReport": "client.reports",
    "WorkerPlugin": "client.worker_plugin",
    "run_flow": "client.run_flow",
    "step": "plugins",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
        with contextlib.ExitStack() as stack:
            if "temporalio" in sys.modules:  # this may be workflow code, whose sandbox would load Surefoot again
                from temporalio import workflow

                stack.enter_context(workflow.unsafe.imports_passed_through())
            return getattr(__import__(f"surefoot.{_HOMES[name]}", fromlist=[name]), name)  # importlib would bypass that

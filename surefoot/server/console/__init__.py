"""The web console. Its pages only read: their scripts act through the REST API. Importing a module adds its pages."""

from surefoot.server.console import (
    approvals,
    audit,
    dashboard,
    editor,
    errors,
    flows,
    inbox,
    records,
    runs,
    sessions,
    settings,
    sync,
)
from surefoot.server.console.pages import StaticFiles, error_page, router

__all__ = [
    "StaticFiles",
    "approvals",
    "audit",
    "dashboard",
    "editor",
    "error_page",
    "errors",
    "flows",
    "inbox",
    "records",
    "router",
    "runs",
    "sessions",
    "settings",
    "sync",
]

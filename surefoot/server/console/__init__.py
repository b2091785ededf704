"""The web console. Its pages only read: their scripts act through the REST API. Importing a module adds its pages."""

from surefoot.server.console import dashboard, errors, flows, runs, sessions, settings
from surefoot.server.console.pages import StaticFiles, error_page, router

__all__ = ["StaticFiles", "dashboard", "error_page", "errors", "flows", "router", "runs", "sessions", "settings"]

"""The REST API, under `/api`. Importing a module adds its routes."""

from surefoot.server.rest import errors, flows, runs, settings, sync
from surefoot.server.rest.routing import router, schemas

__all__ = ["errors", "flows", "router", "runs", "schemas", "settings", "sync"]

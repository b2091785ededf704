"""The REST API, under `/api`. Importing a module adds its routes."""

from surefoot.server.rest import flows, runs, settings
from surefoot.server.rest.routing import router, schemas

__all__ = ["flows", "router", "runs", "schemas", "settings"]

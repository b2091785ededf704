"""The REST API, under `/api`. Importing a module adds its routes."""

# `/runs/waiting` must be added before `/runs/{run_id}`.
from surefoot.server.rest import waits  # isort: skip
from surefoot.server.rest import audit, errors, flows, inbox, jobs, records, runs, settings, sync
from surefoot.server.rest.routing import router, schemas

__all__ = [
    "audit",
    "errors",
    "flows",
    "inbox",
    "jobs",
    "records",
    "router",
    "runs",
    "schemas",
    "settings",
    "sync",
    "waits",
]

"""A dry run builds each write as usual, and then notes it in place of sending it."""

from typing import Any

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Preview
from surefoot.flow import limits
from surefoot.flow.values import Json
from surefoot.store import dry_runs, runs


def masked(context: StepContext[Any], preview: Preview) -> Json:
    body = context.excerpt(preview.body, limits.DRY_RUN_BODY_CHARACTERS)
    return {"method": preview.method, "url": context.conceal(preview.url), "body": body}


def note(connection: Connection, context: StepContext[Any], preview: Preview) -> None:
    runs.lock(connection, context.run.id)
    dry_runs.add_requests(connection, context.run.id, context.call.step, 1, [masked(context, preview)])

"""Finds out whether this process has the secrets that some flows read. No value is shown."""

import os
from collections.abc import Sequence

from sqlalchemy import Connection

from surefoot.client.connection_states import SecretTest
from surefoot.exceptions import BadInputError
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import compile_template
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.secret_uses import secrets_read
from surefoot.settings import SECRET_PREFIX
from surefoot.starter.signatures import is_authentic
from surefoot.store import secrets


def try_secrets(connection: Connection, flows: Sequence[LoadedFlow]) -> list[SecretTest]:
    read = [(one, secrets_read(one)) for one in flows]
    found = []
    for name in sorted({name for _, names in read for name in names}):
        users = [one for one, names in read if name in names]
        message, hint = _try(connection, name, users, is_required=any(names.get(name) for _, names in read))
        names = list(dict.fromkeys(one.flow.name for one in users))
        found.append(SecretTest(name=name, flows=names, status="failed" if hint else "ok", message=message, hint=hint))
    return found


def _try(connection: Connection, name: str, users: Sequence[LoadedFlow], *, is_required: bool) -> tuple[str, str]:
    """Returns what it has found, and what to fix if anything."""
    command = f"`surefoot secrets set {name}`"
    try:
        is_set = name in secrets.resolve(connection, [name])
    except BadInputError as error:
        return str(error), f"Use the SUREFOOT_ENCRYPTION_KEY that the workers have, or store it with {command}."
    if not is_set and is_required:
        return "It is not set", f"Store it with {command}, or set {SECRET_PREFIX}{name}."
    if not is_set:
        return "It is not set, and the flow does without it", ""
    for loaded in users:
        if problem := _webhook_problem(connection, loaded, name):
            return f"The webhook of {loaded.flow.name} cannot use it: {problem}", "Copy it again from the sender."
    return f"It is in {SECRET_PREFIX}{name}, which workers need too" if secrets.variable(name) else "It is stored", ""


def _webhook_problem(connection: Connection, loaded: LoadedFlow, name: str) -> str | None:
    if not ((webhook := loaded.flow.trigger and loaded.flow.trigger.webhook) and webhook.credential):
        return None
    template = compile_template(webhook.credential)
    if name not in (names := [read.secret for read in template.reads if read.secret]):
        return None
    try:
        known = {"secrets": secrets.resolve(connection, names), "vars": loaded.read_vars(os.environ)}
        is_authentic(webhook, values.as_text(template.evaluate(known)), {}, b"")
    except (StepError, BadInputError):  # its message could quote the value
        return "the credential's expression fails"
    except ValueError as error:
        return str(error)
    return None

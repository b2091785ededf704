"""An export's shape: a digest of what its request or upload makes of a record, and of where that goes.

It is stored with each claim and is a part of each idempotency key, so it is a format. If it moved in an upgrade, no
record in doubt could be sent again under its key.

Version 1 has the fields below, in their order, with the value that stands for one that is not set. They never change.
Any other field counts only where a flow sets it, so a model can gain fields and change defaults.
"""

from pydantic import BaseModel

from surefoot.flow import values
from surefoot.flow.steps import EffectStep
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.files import UploadStep
from surefoot.flow.values import Json, digest

_STEP_V1: dict[str, Json] = {"needs": None, "on_error": "stop", "disabled": False, "effect": None}
_SENDERS_V1: dict[str, dict[str, Json]] = {
    "http": {
        "type": "http",
        **_STEP_V1,
        "url": "",
        "method": "POST",
        "query": {},
        "json_body": None,
        "form": None,
        "body": None,
        "connection": None,
        "paginate": None,
        "idempotency_key": None,
    },
    "sql": {"type": "sql", **_STEP_V1, "connection": None, "query": None, "params": {}},
    "upload": {
        "type": "upload",
        **_STEP_V1,
        "connection": None,
        "path": None,
        "format": None,
        "content": None,
        "items": None,
        "columns": None,
    },
}
_IDEMPOTENCY_KEY_V1: dict[str, Json] = {"header": "Idempotency-Key", "value": None, "window": 86400.0}
# A new field that changes nothing of what is sent belongs here, from the release that adds it.
_LEAVES_THE_REQUEST_ALONE = {"retry", "timeout", "verify", "headers", "fail_when", "description", "parse", "encoding"}


def shape_of(sender: EffectStep, connection: Connection | None) -> str:
    given = {name: value for name, value in _as_set(sender).items() if name not in _LEAVES_THE_REQUEST_ALONE}
    if isinstance(sender, UploadStep) and sender.encoding:  # a request's `encoding` is that of its reply
        given["encoding"] = sender.encoding
    if given.get("form_style") == "json":  # `check` asks for it to be written out, which changes nothing that is sent
        del given["form_style"]
    fields = _SENDERS_V1[sender.type] | given
    if (key := fields.get("idempotency_key")) is not None:
        fields["idempotency_key"] = _IDEMPOTENCY_KEY_V1 | key
    return digest(values.dump([fields, address_of(connection)]))


def address_of(connection: Connection | None) -> Json:
    return connection and (connection.base_url or connection.host or connection.url_without_login)


def _as_set(value: object) -> Json:
    """A model gives the fields that were set, by name, so that the order of their declarations does not count."""
    if isinstance(value, BaseModel):
        return {name: _as_set(getattr(value, name)) for name in sorted(value.model_fields_set)}
    if isinstance(value, dict):
        return {key: _as_set(inner) for key, inner in value.items()}
    return [_as_set(inner) for inner in value] if isinstance(value, list | tuple) else value

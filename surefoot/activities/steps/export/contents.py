"""Digests of what an export would send, by which `only_changed` tells a changed record from an unchanged one.

A record's digest is stored, so it is a format: if it moved in an upgrade, every record would be sent again.

Version 1 is made of the sender's method, URL, query and body, and its connection's address, with their expressions
evaluated and their keys sorted. It leaves out headers, `verify` and the idempotency key. Each secret is replaced by its
name, so that a new token changes nothing and no secret can be guessed from a digest. The remote id is replaced too, so
that the digest of an update is known before the create that gives the id.
"""

import contextlib
from collections.abc import Iterator, Mapping

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.steps.export.shape import address_of
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import Template, compile_template, dig, noting_nulls, render
from surefoot.flow.fields import expressions_in
from surefoot.flow.files import without_file_ids
from surefoot.flow.steps import EffectStep, ExportStep
from surefoot.flow.steps.export import compared_fields
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json, digest

_VERSION = "1"
_ANY_REMOTE_ID = "1"


class Contents:
    def __init__(self, context: StepContext[ExportStep]) -> None:
        self._step = step = context.step
        self._names = context.names | {"secrets": {name: name for name in context.names["secrets"]}}
        self._fields: dict[SyncAction, Json] = {
            action: _sent_fields(context, call) for action, call in step.senders.items() if action != SyncAction.DELETE
        }

    def digest_of(self, action: SyncAction, prepared: Mapping[str, Json]) -> str:
        """In a batch, it is that of a request with this record alone."""
        own = {**prepared, "remote_id": _ANY_REMOTE_ID}
        names = self._names | own | {f"{name}s": [value] for name, value in own.items()}

        def evaluate(template: Template) -> Json:
            # A secret's name could take another branch than its value, and hide the fields that are really sent.
            if not (template.has_condition and any(read.secret for read in template.reads)):
                # It may only need the real secret or id. If not, the request will report the error.
                with contextlib.suppress(StepError):
                    return template.evaluate(names)
            return digest(template.source, _dump(list(_values_read(template, names))))

        with noting_nulls(lambda _: None):
            sent = render(self._fields[action], evaluate)
        if (columns := sent.get("columns")) and isinstance(rows := sent.get("items"), list):
            sent["items"] = [[row.get(name) for name in columns] if isinstance(row, dict) else row for row in rows]
        return digest(_VERSION, _dump(sent))

    def basis(self, manifest_id: str) -> str:
        """A digest of all but the records that decides what is sent. While it stays, the others are unchanged."""
        step = self._step
        written = [
            list(self._fields.values()),
            step.search,
            step.trace_key,
            step.remote_id is None,
            step.delete is None,
        ]
        templates = (compile_template(text) for _, text in expressions_in(written))
        read = [value for template in templates for value in _values_read(template, self._names)]
        # What a lookup or a hook gives cannot be known without asking it.
        return digest(_VERSION, _dump([written, read]), manifest_id if step.lookup or step.hook else "")


def _sent_fields(context: StepContext[ExportStep], call: EffectStep) -> dict[str, Json]:
    connection = context.loaded.flow.connections.get(call.connection_name() or "")
    return compared_fields(call) | {"address": address_of(connection)}


def _values_read(template: Template, names: Mapping[str, Json]) -> Iterator[Json]:
    """Each in a list, which is empty if it is undefined. Under a computed key, the whole value counts."""
    for read in template.reads:
        found = []
        with contextlib.suppress(LookupError):
            path = read.path[: (*read.path, None).index(None)]
            found.append(dig(names[str(path[0])], path[1:]))  # type: ignore[arg-type]
        yield found


def _dump(value: Json) -> bytes:
    return without_file_ids(values.dump(value, sort_keys=True))

"""Finds the requests that replace what is at their URL, so that an old version is never sent after a newer one."""

import time
from dataclasses import dataclass
from typing import Self, TypeGuard

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import Read, compile_template, has_expression
from surefoot.flow.fields import expressions_in
from surefoot.flow.steps import EffectStep, ExportStep, HttpStep, Step
from surefoot.flow.steps.control import RUN_NAMES
from surefoot.flow.values import digest
from surefoot.store.exports.manifests import Manifest
from surefoot.store.exports.url_versions import UrlWrite

WAIT_SECONDS = 0.05
_REPLACING = ("PUT", "PATCH", "DELETE")


def superseded() -> StepError:
    return StepError(Code.SUPERSEDED, "A newer version has been sent to the same URL, so this one was not")


def may_overwrite(sender: EffectStep) -> TypeGuard[HttpStep]:
    """A POST to a fixed URL only adds. One to the URL of its record may be an update."""
    if not (isinstance(sender, HttpStep) and sender.is_write):
        return False
    return sender.method in _REPLACING or has_expression(sender.method) or bool(_url_reads(sender))


@dataclass(frozen=True)
class Overwrites:
    """How the requests of one step are ordered against other writes to the same URL."""

    url_has_data: bool
    url_names_record: bool  # if not, different records may share it, and only a trace key tells them apart
    listed_at: float
    is_late: bool

    @classmethod
    def of(
        cls, context: StepContext[Step], sender: EffectStep, manifest: Manifest | None, *, is_late: bool
    ) -> Self | None:
        """`manifest` is that of the export, or of the loop around the step."""
        if not may_overwrite(sender):
            return None
        is_alone = manifest is None or manifest.rules.has_one_item
        names_record = any(is_alone or _is_of_item(context, read) for read in _url_reads(sender))
        is_batch = isinstance(context.step, ExportStep) and context.step.batch is not None
        listed_at = manifest.work_time if manifest else time.time()
        return cls(bool(_url_reads(sender)), names_record and not is_batch, listed_at, is_late)

    def write(
        self, operation: Operation, claim: str, until: float, trace_key: str | None, n: int, record: str | None = None
    ) -> UrlWrite | None:
        replaces = operation.method in _REPLACING
        if not replaces and (trace_key is None or not self.url_has_data):
            return None
        url = digest(operation.url, "" if replaces and self.url_names_record else trace_key or "")
        return UrlWrite(claim, url, self.listed_at, n, record, self.is_late, until)


def _url_reads(sender: HttpStep) -> list[Read]:
    templates = (compile_template(text) for _, text in expressions_in([sender.url, sender.query]))
    return [read for template in templates for read in template.reads if not read.secret]


def _is_of_item(context: StepContext[Step], read: Read) -> bool:
    """Whether it differs from one record or iteration to the next."""
    if isinstance(context.step, ExportStep):
        return read.path[0] in ("record", "lookup")
    if read.step:
        return not set(context.loaded.graph.vertices[read.step].loops).isdisjoint(context.vertex.loops)
    name = str(read.path[0])
    return name in context.vertex.enclosing_names or name not in (*RUN_NAMES, "vars")

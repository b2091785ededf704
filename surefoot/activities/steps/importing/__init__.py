"""The `import` step."""

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.steps.importing import request
from surefoot.activities.steps.importing.folder import FolderImport
from surefoot.activities.steps.importing.operation import ImportOperation
from surefoot.activities.steps.importing.query import QueryImport
from surefoot.activities.steps.importing.request import end_failed_pages
from surefoot.flow.steps import ImportStep

__all__ = ["end_failed_pages", "prepare"]


def prepare(context: StepContext[ImportStep]) -> Operation:
    if context.step.query:
        return QueryImport(context)
    if context.step.request:
        return request.prepare(context)
    if context.step.reads_folder:
        return FolderImport(context)
    return ImportOperation(context)

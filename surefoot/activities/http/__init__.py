"""The `http` step."""

from surefoot.activities.http.operation import HttpOperation
from surefoot.activities.http.pages import PageOperation
from surefoot.activities.operation import Operation
from surefoot.activities.work import Work
from surefoot.flow.steps import HttpStep


def prepare(work: Work[HttpStep]) -> Operation:
    return PageOperation(work) if work.step.paginate else HttpOperation(work)

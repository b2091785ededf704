"""Temporal workflow code. It decides; it never sees a flow's data and never does I/O.

Runs in flight replay this code. Change what it does only behind `workflow.patched`.
"""

from surefoot.workflows.flow_call import CallWorkflow, ReportWorkflow
from surefoot.workflows.job import JobWorkflow
from surefoot.workflows.loop import LoopWorkflow
from surefoot.workflows.pages import PagesWorkflow
from surefoot.workflows.retry_scheduler import RetrySchedulerWorkflow
from surefoot.workflows.run import FiringWorkflow, RunWorkflow
from surefoot.workflows.sweep import SweepWorkflow
from surefoot.workflows.undo import UndoWorkflow

WORKFLOWS = [
    RunWorkflow,
    CallWorkflow,
    ReportWorkflow,
    FiringWorkflow,
    JobWorkflow,
    LoopWorkflow,
    PagesWorkflow,
    RetrySchedulerWorkflow,
    SweepWorkflow,
    UndoWorkflow,
]

"""The models of the built-in step types."""

from surefoot.flow.steps import services, solana
from surefoot.flow.steps.base import AnyStep, Catalog, EffectStep, Step, Steps
from surefoot.flow.steps.child_flow import FlowStep
from surefoot.flow.steps.control import LoopStep, PathStep, StopStep, WaitStep
from surefoot.flow.steps.data import FilterStep, GetValueStep, SetStep, SetValueStep
from surefoot.flow.steps.email import EmailStep
from surefoot.flow.steps.export import ExportStep
from surefoot.flow.steps.files import DownloadStep, ListFilesStep, MoveStep, UploadStep
from surefoot.flow.steps.http import HttpStep
from surefoot.flow.steps.importing import ImportStep
from surefoot.flow.steps.sql import SqlStep
from surefoot.flow.steps.waiting import ApprovalStep, CallbackStep

BUILT_IN: Catalog = {
    "http": HttpStep,
    "export": ExportStep,
    "import": ImportStep,
    "download": DownloadStep,
    "upload": UploadStep,
    "list_files": ListFilesStep,
    "move": MoveStep,
    "sql": SqlStep,
    "email": EmailStep,
    "set": SetStep,
    "filter": FilterStep,
    "get_value": GetValueStep,
    "set_value": SetValueStep,
    "flow": FlowStep,
    "path": PathStep,
    "loop": LoopStep,
    "wait": WaitStep,
    "stop": StopStep,
    "approval": ApprovalStep,
    "callback": CallbackStep,
    **services.STEPS,
    **solana.STEPS,
}

__all__ = [
    "BUILT_IN",
    "AnyStep",
    "Catalog",
    "EffectStep",
    "ExportStep",
    "FilterStep",
    "FlowStep",
    "GetValueStep",
    "HttpStep",
    "ImportStep",
    "LoopStep",
    "PathStep",
    "SetStep",
    "SetValueStep",
    "Step",
    "Steps",
    "StopStep",
    "WaitStep",
]

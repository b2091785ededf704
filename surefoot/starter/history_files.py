"""Temporal's histories as JSON: the files that Temporal's command and UI save, and those of `runs history`."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseError
from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import WorkflowHistory

from surefoot.exceptions import BadInputError

_TASK_ENDS = (
    EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED,
    EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED,
    EventType.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT,
)


def to_json(history: WorkflowHistory) -> dict[str, Any]:
    """Temporal's own format, with the id that it leaves out."""
    return {"workflowId": history.workflow_id, **history.to_json_dict()}


def find(path: Path) -> tuple[list[Path], list[Path]]:
    """The files to read, and the others. It looks into subfolders, and passes over hidden names."""
    if path.is_file():
        return [path], []
    if not path.is_dir():
        raise BadInputError(f"There is no folder or file {path}")
    visible = (one for one in path.rglob("*") if not any(part[0] == "." for part in one.relative_to(path).parts))
    files = sorted(one for one in visible if not one.is_dir())
    if not (wanted := [one for one in files if _is_json(one)]):
        raise BadInputError(f"{path} has no .json file. Save a history there with `surefoot runs history ID -o {path}`")
    return wanted, [one for one in files if not _is_json(one)]


def _is_json(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def read(file: Path) -> list[WorkflowHistory]:
    """Raises ValueError unless all that the file holds is histories."""
    try:
        return list(_histories_in(json.loads(file.read_bytes()), file.stem))  # given bytes, it detects UTF-16 and a BOM
    except (OSError, ParseError, RecursionError, TypeError) as error:
        raise ValueError(str(error)) from None


def _histories_in(value: Any, name: str) -> Iterator[WorkflowHistory]:
    if value and isinstance(value, list):
        for one in value:
            yield from _histories_in(one, name)
        return
    if not (isinstance(value, dict) and value.get("events")):
        raise ValueError("it has no `events`")
    events = WorkflowHistory.from_json(name, {"events": value["events"]}).events
    started = events[0].workflow_execution_started_event_attributes
    if events[0].event_type != EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED or not started.workflow_type.name:
        raise ValueError("its first event is not the start of a workflow")
    if not _is_in_order(events):
        raise ValueError("some of its events are missing or out of order")
    yield WorkflowHistory(str(value.get("workflowId") or started.workflow_id or name), events)
    if children := value.get("children"):
        yield from _histories_in(children, name)


def _is_in_order(events: Sequence[HistoryEvent]) -> bool:
    """The SDK's replayer would panic and then hang."""
    return events[0].event_id == 1 and all(
        second.event_id == first.event_id + 1
        and (first.event_type != EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED or second.event_type in _TASK_ENDS)
        for first, second in pairwise(events)
    )

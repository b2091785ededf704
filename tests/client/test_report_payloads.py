from dataclasses import dataclass
from datetime import UTC, datetime

import pydantic
import pytest
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter

from surefoot import RunReport
from surefoot.flow.plan import RunStatus

NOW = datetime(2026, 1, 1, tzinfo=UTC)
REPORT = RunReport(
    run_id="a",
    flow="ship",
    trigger="workflow",
    status=RunStatus.COMPLETED,
    error=None,
    output=7,
    started_at=NOW,
    ended_at=NOW,
    resumed_from=None,
    steps={},
)


@dataclass
class Shipped:
    report: RunReport | None


class Model(pydantic.BaseModel):
    report: RunReport


SHAPES = [
    (RunReport, REPORT),
    (list[RunReport], [REPORT]),
    (dict[str, RunReport], {"a": REPORT}),
    (Shipped, Shipped(REPORT)),
]


@pytest.mark.parametrize(
    ("converter", "hint", "value"),
    [
        *((converter, *shape) for converter in (DataConverter.default, pydantic_data_converter) for shape in SHAPES),
        (pydantic_data_converter, Model, Model(report=REPORT)),
    ],
)
async def test_a_report_passes_through_a_converter(converter, hint, value):
    assert await converter.decode(await converter.encode([value]), [hint]) == [value]

"""The `drill` command."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import InputJson, InputPairs, Plugins, parse_input
from surefoot.cli.output import line, stdout_to_stderr, table
from surefoot.exceptions import BadInputError
from surefoot.flow.errors import Failure
from surefoot.flow.times import format_duration

if TYPE_CHECKING:
    from rich.console import RenderableType

    from surefoot.drill.results import FaultReport, FaultResult, ScenarioResult

_HEADINGS = ("Call", "Fault", "Attempts", "Requests", "Waits", "Step", "Run", "Skipped", "Told", "Write repeats")
_REPEATS = {
    "no": "no",
    "same_key": "with the same key",
    "same_path": "to the same path",
    "after_verify": "after verify",
    "yes": "YES, unguarded",
}


async def drill(
    flow: Annotated[Path, typer.Argument(metavar="FLOW", help="A flow file, or an automation file.")],
    fixtures: Annotated[Path | None, typer.Option(metavar="FILE", help="The default is FLOW.fixtures.yaml.")] = None,
    scenarios: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Play only these. By default FLOW.scenarios.yaml is played too.")
    ] = None,
    steps: Annotated[list[str] | None, typer.Option("--step", metavar="ID", help="Inject faults only here.")] = None,
    pairs: InputPairs = None,
    input_json: InputJson = None,
    plugins: Plugins = None,
) -> int:
    """Show what a flow does when each call fails. Nothing is sent."""
    import asyncio

    from surefoot.drill.fixtures import file_beside
    from surefoot.drill.session import Drill
    from surefoot.logs import configure_logging
    from surefoot.settings import Settings

    if scenarios and steps:
        raise BadInputError("Choose either --scenarios or --step")
    configure_logging(Settings.from_environment(), is_service=False)
    plays_scenarios = scenarios or (not steps and file_beside(flow.absolute(), "scenarios").exists())
    # Treat SIGTERM as Ctrl-C, so that the scratch home is removed.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)
    with stdout_to_stderr():
        async with Drill(flow, fixtures, input=parse_input(input_json, pairs), plugins=plugins or ()) as session:
            played = await session.scenarios(scenarios) if plays_scenarios else []
            faults = None if scenarios else await session.faults(steps or ())
    passed = all(result.passed for result in played) and (faults is None or faults.is_sound)
    result = {"flow": session.flow, "passed": passed, "faults": faults, "scenarios": played}
    output.result(result, lambda: _drill_view(session.flow, faults, played))
    return int(not passed)


def _drill_view(name: str, faults: FaultReport | None, played: list[ScenarioResult]) -> RenderableType:
    from rich.console import Group

    parts = [*(_fault_lines(name, faults) if faults else ())]
    for result in played:
        parts.append(
            line(f"passed  {result.name}", "green") if result.passed else line(f"FAILED  {result.name}", "red")
        )
        parts += (line(f"  {problem}", "red") for problem in result.problems)
    return Group(*parts)


def _fault_lines(name: str, faults: FaultReport) -> Iterator[RenderableType]:
    run = faults.baseline.report
    cause = f": {Failure.from_json(run.error).message}" if run.error else ""
    yield line(f"With no fault, {name} {run.status}{cause}", "red" if run.error else "green")
    firsts = {case.step: case for case in reversed(faults.cases)}
    rows = [(case.step if case is firsts[case.step] else "", *_cells(case)) for case in faults.cases]
    yield table(_HEADINGS, rows, "No call was made.")
    for case in reversed(firsts.values()):
        if case.given:
            given = ", ".join(f"{fault} at {step}" for step, fault in case.given.items())
            yield line(f"{case.step} is reached only after a fault, and was drilled with {given}.")
    if faults.unreached:
        yield line(f"Never reached with these fixtures: {', '.join(faults.unreached)}")
    yield from (line(f"No fixture for {call}", "red") for call in faults.missing)


def _cells(case: FaultResult) -> tuple[object, ...]:
    failure, run_failure = (Failure.from_json(error) if error else None for error in (case.error, case.run_error))
    records = ", ".join(f"{count} {status}" for status, count in (case.records or {}).items())
    told = [*case.told, *(f"{name} (on pause)" for name in case.told_on_pause)]
    told += [f"error queue ({case.queued})"] if case.queued else []
    by_outcome = {"undone": case.undone, "not undone": case.not_undone}
    undos = [f"{outcome}: {', '.join(steps)}" for outcome, steps in by_outcome.items() if steps]
    repeat = _REPEATS[case.repeat] + ("; outcome unknown" if case.is_unknown else "") if case.repeat else ""
    return (
        f"{case.fault} (fixture missing)" if case.missing else case.fault,
        case.attempts,
        case.requests,
        format_duration(case.seconds) if case.seconds else "",
        _status(case.status, failure) + (f" ({records})" if records else ""),
        "; ".join([_status(case.run, run_failure if run_failure and not run_failure.step else None), *undos]),
        ", ".join(case.skipped),
        ", ".join(told) or "nobody",
        repeat,
    )


def _status(status: str, failure: Failure | None) -> str:
    return f"{status} {failure.code}" if failure else status

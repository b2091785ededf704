"""The public `Drill` class: it runs one case, a scenarios file, or every fault at every call."""

import asyncio
import contextlib
import tempfile
from collections.abc import Awaitable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from temporalio.client import Client as TemporalClient

from surefoot.drill.analysis import RunAnalysis
from surefoot.drill.deployed_flows import MISSING_ADVICE, StandIns
from surefoot.drill.fixtures import Fixtures, Source, file_beside, validate
from surefoot.drill.results import CaseResult, FaultReport, FaultResult, ScenarioResult
from surefoot.drill.runner import CaseRunner
from surefoot.drill.scenarios import Case, Scenario, Scenarios, can_pause
from surefoot.drill.targets import OCCASIONAL_ROLES, Target, targets_of, unknown_target
from surefoot.drill.whole_flow import as_whole
from surefoot.exceptions import BadInputError
from surefoot.flow.child_flows import with_children
from surefoot.flow.document import Document
from surefoot.flow.loading import FlowSource, check_flow, document_of, refusal_of
from surefoot.flow.values import KeyPath
from surefoot.plugins import PluginSource, load_catalog
from surefoot.settings import Settings
from surefoot.starter.temporal_connection import TemporalConnection
from surefoot.store.database import Database

T = TypeVar("T")

FAULTS = ("429", "503", "400", "401", "timeout", "drop")
_CONCURRENT_RUNS = 6


class _Trial(NamedTuple):
    """A finished run, and the faults that were injected into it."""

    faults: dict[str, str]
    analysis: RunAnalysis


class Drill:
    """Runs a flow with every call answered from fixtures. Use it with `async with`.

    It has a scratch home and a Temporal server of its own, whatever the environment says, unless it is handed a
    `temporal` client. Plugin files are loaded for their step types, and their functions are never called.
    """

    def __init__(
        self,
        flow: FlowSource,
        fixtures: Source | None = None,
        *,
        input: Mapping[str, Any] | None = None,
        plugins: Iterable[PluginSource] = (),
        temporal: TemporalClient | None = None,
    ) -> None:
        self._settings, self._temporal = Settings.from_environment(), temporal
        self._catalog = load_catalog([*self._settings.plugins, *plugins])
        written = document_of(flow)
        self._file = written.file
        if fixtures is None and self._file and not (fixtures := file_beside(self._file, "fixtures")).exists():
            self._fixtures_name, fixtures = f"There is no {fixtures}, and so", {}
        else:
            self._fixtures_name = f"{fixtures} has" if isinstance(fixtures, str | Path) else "There is"
        document = document_of(fixtures or {})
        stated = validate(Fixtures, document)
        self._fixtures = stated.model_copy(update={"input": stated.input | dict(input or {})})
        load = partial(check_flow, catalog=self._catalog, shared=stated.connections)
        stand_ins = StandIns(stated.flows, written.folder)
        self._loaded = as_whole(with_children(load(written), load, stand_ins, advice=MISSING_ADVICE))
        self._targets = targets_of(self._loaded)
        _raise_problems(document, list(stated.problems(self._loaded, self._targets)))
        self._slots = asyncio.Semaphore(_CONCURRENT_RUNS)
        self._closing = contextlib.AsyncExitStack()
        self._runner: CaseRunner | None = None

    @property
    def flow(self) -> str:
        return self._loaded.flow.name

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="surefoot-drill-", ignore_cleanup_errors=True)
            home = Path(stack.enter_context(folder))
            own = {"home": home, "shutdown_grace": 0}
            own |= dict.fromkeys(("database_url", "encryption_key", "new_encryption_key"))
            scratch = self._settings.model_copy(update=own)
            connection = TemporalConnection(scratch, self._temporal, always_local=True)
            stack.callback(connection.close)
            await connection.warm_up()
            await (await Database.open(scratch)).close()
            self._runner = CaseRunner(self._loaded, self._fixtures, self._catalog, scratch, await connection.client())
            self._closing = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._runner = None
        await self._closing.aclose()

    async def play(self, replies: Mapping[str, Any] | None = None, **setup: Any) -> CaseResult:
        """Runs the flow once. The arguments are a scenario's keys. Raises BadInputError if a call has no fixture."""
        document = document_of({"replies": replies or {}, **setup})
        case = validate(Case, document)
        _raise_problems(document, list(case.problems(self._loaded, self._targets)))
        return self._require_fixtures(await self._run_case(case)).result()

    async def scenarios(self, source: Source | None = None) -> list[ScenarioResult]:
        """Plays a scenarios file, by default the one beside the flow."""
        if source is None and self._file is None:
            raise BadInputError("The flow has no file, so its scenarios must be named")
        document = document_of(file_beside(self._file or "", "scenarios") if source is None else source)
        scenarios = validate(Scenarios, document).scenarios
        problems = [
            (("scenarios", name, *path), message)
            for name, one in scenarios.items()
            for path, message in one.problems(self._loaded, self._targets)
        ]
        _raise_problems(document, problems)
        return await _gather_or_cancel(self._run_scenario(document, name, one) for name, one in scenarios.items())

    async def check(self, source: Source | None = None) -> None:
        """Raises AssertionError, listing every problem, unless all scenarios pass."""
        if problems := [problem for result in await self.scenarios(source) for problem in result.problems]:
            raise AssertionError("\n".join(problems))

    async def faults(self, steps: Iterable[str] = ()) -> FaultReport:
        """Injects each fault at each call of these steps, or of all.

        A call that only some fault leads to, such as one in `on_failure`, is drilled with that fault in place.
        """
        steps = list(steps)
        if unknown := [name for name in steps if name not in self._targets]:
            raise BadInputError(unknown_target(unknown[0], self._targets))
        wanted = [one for name, one in self._targets.items() if not steps or name in steps or one.step in steps]
        baseline = self._require_fixtures(await self._run_case(self._case({})))
        completed, results = [_Trial({}, baseline)], dict[Target, list[FaultResult]]()
        while not results.keys() >= set(wanted):
            reached = {target: trial for trial in reversed(completed) for target in trial.analysis.reached}
            fresh = [target for target in self._targets.values() if target in reached and target not in results]
            # Other calls are drilled only to find a fault that leads to a wanted one.
            if not (fresh := [target for target in fresh if target in wanted] or fresh):
                break
            trials = [(target, fault) for target in fresh for fault in FAULTS]
            every = [reached[target].faults | {str(target): fault} for target, fault in trials]
            found = await _gather_or_cancel(self._run_case(self._case(faults)) for faults in every)
            for (target, fault), analysis in zip(trials, found, strict=True):
                results.setdefault(target, []).append(analysis.fault_result(target, fault, *reached[target]))
            completed += map(_Trial, every, found)
        return FaultReport(
            baseline=baseline.result(),
            cases=[result for target in wanted for result in results.get(target, ())],
            unreached=[
                str(target) for target in wanted if target not in results and target.role not in OCCASIONAL_ROLES
            ],
        )

    def _case(self, faults: dict[str, str]) -> Case:
        return Case.model_validate({"replies": faults, "pauses": can_pause(self._loaded)})

    async def _run_case(self, case: Case) -> RunAnalysis:
        if self._runner is None:
            raise RuntimeError("Use the drill as `async with surefoot.Drill(flow) as drill`")
        async with self._slots:
            return await self._runner.run(case)

    async def _run_scenario(self, document: Document, name: str, scenario: Scenario) -> ScenarioResult:
        analysis = await self._run_case(scenario)
        played = analysis.result()
        found: list[tuple[KeyPath, str]] = [((), f"there is no fixture for {call}") for call in played.missing]
        found += [(("expect", *path), message) for path, message in scenario.expect.mismatches(played)]
        found += scenario.unused_replies(analysis.log)
        problems = [str(document.problem(("scenarios", name, *path), message)) for path, message in found]
        return ScenarioResult(name=name, passed=not problems, problems=problems, played=played)

    def _require_fixtures(self, analysis: RunAnalysis) -> RunAnalysis:
        if analysis.missing:
            hint = "Add it under `calls`, or record a run with `surefoot run FLOW --record FILE`."
            lines = [f"{self._fixtures_name} no fixture for {call}" for call in analysis.missing[:20]]
            raise BadInputError("\n".join([*lines, hint]))
        return analysis


def _raise_problems(document: Document, problems: list[tuple[KeyPath, str]]) -> None:
    if problems:
        raise refusal_of(document, problems)


async def _gather_or_cancel(work: Iterable[Awaitable[T]]) -> list[T]:
    """If one task fails, the others are cancelled and awaited, so that none outlives the scratch home."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

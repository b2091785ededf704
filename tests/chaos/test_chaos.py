import pytest

from tests.chaos.audit import Tally
from tests.chaos.faults import CRASH_POSTGRESQL, FREEZE, KILL, KILL_SERVER, KILL_TEMPORAL, MIX, Fault
from tests.chaos.harness import WITHOUT_LEDGER, run_chaos
from tests.chaos.resumption import Life, resumptions
from tests.chaos.workloads import workloads

ON_BOTH = ("export", "batch", "webhook")
# Others are shared out. The long run has those that cost most, such as bursts and the upgrade.
ALSO_ON = {
    "sqlite": ("loop", "remote_ids", "cursor", "undo", "subflow", "sql", "email"),
    "postgresql": ("inline_verify", "callback", "turns", "events"),
}


@pytest.mark.timeout(400)
@pytest.mark.parametrize("engine", ALSO_ON)
@pytest.mark.needs_server
@pytest.mark.slow
async def test_nothing_is_repeated_or_lost_whatever_fails(tmp_path, engine):
    findings = await run_chaos(tmp_path, engine, workloads(*ON_BOTH, *ALSO_ON[engine]), seed=1, faults=8, records=2_000)
    assert not findings.violations, str(findings)
    assert {fault.kind for fault in findings.faults} == MIX.keys() - {engine == "sqlite" and CRASH_POSTGRESQL}
    assert findings.drops.keys() == {"before", "after"}
    assert all(tally.done or name == "email" for name, tally in findings.tallies.items())  # its few may all be unknown


@pytest.mark.needs_server
@pytest.mark.slow
async def test_without_the_ledger_exports_and_steps_both_send_twice(tmp_path):
    plain = workloads("export_plain", "webhook_plain")
    findings = await run_chaos(
        tmp_path, "sqlite", plain, seed=1, faults=1, records=1, mix={KILL: 1}, worker=WITHOUT_LEDGER
    )
    assert all(tally.duplicates for tally in findings.tallies.values()), str(findings)
    assert "duplicates" in findings.violations


@pytest.mark.parametrize(
    ("outcomes", "applied"),
    [([], 0), ([], 1), ([None], 1), (["done"], 0), (["not_applied"], 1), (["done", "unknown"], 1)],
)
def test_an_outcome_that_is_missing_or_untrue_is_unaccounted_for(outcomes, applied):
    tally = Tally()
    tally.count("a", outcomes, applied)
    assert tally.unaccounted == ["a"]


@pytest.mark.parametrize(
    ("fault", "outages", "calls", "seconds"),
    [
        (Fault(KILL, "a", 10), [], [(9, "a"), (10.5, "a"), (17, "b")], [7]),
        (Fault(KILL, "a", 10), [], [(9, "a")], [40]),
        (Fault(KILL, "a", 10), [], [(9, "b"), (17, "b")], []),
        (Fault(KILL, "a", 10), [(11, 14), (12, 13)], [(9, "a"), (17, "b")], [3]),
        (Fault(KILL, "a", 10), [(1, 2), (25, 26), (40, 41)], [(9, "a"), (27, "b")], [15]),
        (Fault(FREEZE, "a", 10, over_at=12), [], [(9, "a"), (13, "a")], [3]),
        (Fault(KILL_TEMPORAL, "", 10, over_at=14), [(10, 14)], [(9, "a"), (11, "a"), (19, "a")], [5]),
        (Fault(KILL_SERVER, "", 10), [], [(13, "a")], [3]),
        (Fault(KILL_SERVER, "", 10), [], [(9, "a"), (13, "a")], []),
        (Fault(KILL_TEMPORAL, "", 60, over_at=64), [(60, 64)], [(9, "a")], []),
    ],
)
def test_the_time_to_resume_is_a_runs_longest_wait_while_nothing_was_missing(fault, outages, calls, seconds):
    assert [one.seconds for one in resumptions([fault], outages, [Life("run", 0, 50, calls)])] == seconds

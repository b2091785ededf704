import asyncio

import pytest

import surefoot
from surefoot.flow.checks import find_risks
from surefoot.flow.loading import check_flow
from surefoot.plugins import load_catalog


@pytest.fixture
def calls():
    return []


@pytest.fixture
def plugins(calls):
    @surefoot.step(effect="read")
    def repeat(text: str, times: int = 2) -> str:
        return text * times

    @surefoot.step(effect="read")
    async def flaky_read() -> int:
        calls.append("read")
        if len(calls) < 3:
            raise surefoot.TransientError("later")
        return len(calls)

    @surefoot.step
    def flaky_write() -> None:
        calls.append("write")
        raise surefoot.TransientError("later")

    @surefoot.step(effect="read")
    def broken(how: str) -> object:
        calls.append(how)
        if fault := {"exit": SystemExit, "interrupt": KeyboardInterrupt, "cancel": asyncio.CancelledError}.get(how):
            raise fault
        return {}["key"] if how == "raise" else object()

    return [repeat, flaky_read, flaky_write, broken]


async def test_a_plugin_is_a_step_type_and_an_activity_of_its_own(run, temporal):
    report = await run("steps: {a: {type: repeat, text: '{{ input.word }}'}}", word="ha")
    events = (await temporal.client.get_workflow_handle(report.run_id).fetch_history()).events
    names = {event.activity_task_scheduled_event_attributes.activity_type.name for event in events}
    assert report.steps["a"].output == "haha"
    assert names - {""} == {"repeat"}


async def test_a_transient_error_gets_a_read_retried(run):
    assert (await run("steps: {a: {type: flaky_read, retry: FAST}}")).steps["a"].output == 3


async def test_a_transient_error_does_not_get_a_write_retried(run, calls):
    error = (await run("steps: {a: {type: flaky_write, retry: FAST}}")).error
    assert error["errorCode"] == "CODE_ERROR"
    assert error["outcome"] == "unknown"
    assert calls == ["write"]


@pytest.mark.parametrize("how", ["raise", "exit", "interrupt", "cancel", "return"])
async def test_anything_else_is_a_code_error_at_once(run, calls, how):
    error = (await run(f"steps: {{a: {{type: broken, how: {how}, retry: FAST}}}}")).error
    assert error["errorCode"] == "CODE_ERROR"
    assert calls == [how]


@pytest.mark.parametrize(("keys", "said"), [("txt: a", "Did you mean `text`"), ("text: a, times: many", "integer")])
async def test_keys_are_checked_before_the_run(run, keys, said):
    with pytest.raises(surefoot.FlowError, match=said):
        await run(f"steps: {{a: {{type: repeat, {keys}}}}}")


async def test_a_computed_key_of_the_wrong_type_is_a_config_error(run):
    assert (await run("steps: {a: {type: repeat, text: a, times: '{{ [] }}'}}")).error["errorCode"] == "CONFIG_ERROR"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import surefoot\n1 / 0", r"mine\.py:2: .*ZeroDivisionError"),
        ("import surefoot\n@surefoot.step\ndef http(): ...", "already a step type"),
        ("import surefoot\n@surefoot.step\ndef mine(retry: int): ...", "every step has the key `retry`"),
    ],
)
def test_a_bad_plugin_file_is_refused_with_its_line(tmp_path, source, said):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(surefoot.BadInputError, match=said):
        load_catalog([tmp_path / "mine.py"])


def test_a_plugin_keeps_a_parameter_that_is_now_a_key_of_every_step():
    @surefoot.step
    def mine(renamed_from: int): ...

    flow = {"name": "a", "steps": {"a": {"type": "mine", "renamed_from": 7}}}
    loaded = check_flow(flow, load_catalog([mine]))
    assert loaded.flow.steps["a"].arguments == {"renamed_from": 7}
    assert loaded.flow.steps["a"].renamed_from is None
    assert "`renamed_from` goes to the plugin `mine`" in str(*find_risks(loaded))

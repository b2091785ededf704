import asyncio
import contextlib
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from temporalio import activity
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.worker import ActivityInboundInterceptor, Interceptor

import surefoot
from surefoot.activities.once import claim
from surefoot.client.error_queue import decisions
from surefoot.client.error_queue.decisions import Resolution
from surefoot.client.error_queue.versions import Seen
from surefoot.flow import once_rule
from surefoot.store import once_calls
from surefoot.store.tables.of_once import once_calls as table
from tests.support.once import Order, Receipt, failure_of
from tests.support.waiting import until

AT_ONCE = timedelta()


def by_id(order):
    return order.id


class Bank:
    """Each charge first takes the next of its `script`: an exception to raise, or an event to wait for."""

    def __init__(self, *script):
        self.script, self.calls = list(script), 0

    def activity(self, **options):
        @activity.defn
        @surefoot.once(**options)
        async def charge(order: Order) -> Receipt:
            self.calls += 1
            receipt, step = Receipt(self.calls), self.script and self.script.pop(0)
            if isinstance(step, Exception):
                raise step
            if step:
                await step.wait()
            return receipt

        return charge


class LosesFirstReply(Interceptor):
    def __init__(self):
        self.results = []

    def intercept_activity(self, next):
        results = self.results

        class Inbound(ActivityInboundInterceptor):
            async def execute_activity(self, input):
                results.append(await self.next.execute_activity(input))
                if len(results) == 1:
                    raise ConnectionError
                return results[-1]

        return Inbound(next)


class LastingGate(asyncio.Event):
    """The SDK cancels an attempt 5 s after its timeout, which is too soon for a busy machine."""

    async def wait(self):
        while not self.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await super().wait()


@pytest.fixture
async def gate(own_worker):
    """Opens before the worker stops."""
    yield (gate := LastingGate())
    gate.set()


@pytest.fixture
async def errors(settings, schema):
    async with surefoot.Client(settings=settings) as client:
        yield client.errors


@pytest.mark.parametrize("is_local", [False, True])
async def test_a_retry_after_success_gets_the_stored_result(own_worker, is_local):
    bank, losing = Bank(), LosesFirstReply()
    await (await own_worker(bank.activity(), interceptors=[losing])).run(is_local=is_local, timeout=3600)
    assert losing.results == [Receipt(1), Receipt(1)]


async def test_not_applied_lets_temporal_retry(own_worker):
    shop = await own_worker(Bank(surefoot.NotAppliedError()).activity())
    assert await shop.run() == {"number": 2}


async def test_a_final_refusal_frees_the_key_for_other_arguments(own_worker):
    shop = await own_worker(
        Bank(surefoot.NotAppliedError("No", type="Declined", non_retryable=True)).activity(key=by_id)
    )
    assert (await shop.fail()).type == "Declined"
    assert await shop.run(order=Order(cents=1)) == {"number": 2}


@pytest.mark.both_engines
async def test_any_other_exception_waits_for_a_person(own_worker, errors):
    bank = Bank(OSError("reset by peer"))
    shop = await own_worker(bank.activity(key=by_id))
    failure = await shop.fail(id="checkout-1")
    assert failure.type == "OUTCOME_UNKNOWN"
    assert failure.non_retryable
    assert (await shop.fail()).type == "OUTCOME_UNKNOWN"
    (error,) = await errors.list(source="activity")
    assert failure.details[0] == {"errorId": error.id}
    assert error.response == "OSError: reset by peer"
    assert error.data["workflowId"] == "checkout-1"
    assert error.data["arguments"] == [{"id": "A1", "cents": 500}]
    assert (await errors.retry([error.id], resend=True)).refused == 1
    assert bank.calls == 1
    await errors.resolve([error.id], delivered=False)
    assert await shop.run() == {"number": 2}


async def test_a_result_that_is_missing_or_unfit_is_asked_for(own_worker, errors):
    bank = Bank(OSError())
    shop = await own_worker(bank.activity(key=by_id))
    await shop.fail()
    for given in ({}, {"result": {"wrong": 1}}):
        await errors.resolve(await errors.ids(), delivered=True, **given)
        assert (await shop.fail()).type == "RESULT_MISSING"
    assert (await errors.resolve(await errors.ids(), delivered=False)).refused == 1
    await errors.resolve(await errors.ids(), delivered=True, result={"number": 7})
    assert await shop.run() == {"number": 7}
    assert bank.calls == 1


async def test_a_timed_out_attempt_is_unknown_until_it_succeeds(own_worker, errors, database, settings, gate):
    bank = Bank(gate)
    shop = await own_worker(bank.activity(key=by_id))
    handle = await shop.start(heartbeat=1)
    assert (await failure_of(handle)).type == "OUTCOME_UNKNOWN"
    verdicts = await database.write(decisions.resolve, await errors.ids(), Resolution(False, None), Seen(), settings)
    assert [str(one.reason) for one in verdicts.values()] == ["Its activity is still running, so it may yet arrive"]
    gate.set()
    await until(lambda: errors.list(status="resolved"))
    assert await shop.run() == {"number": 1}


async def test_verify_cannot_clear_an_attempt_that_still_runs(own_worker, gate):
    bank = Bank(gate)
    shop = await own_worker(bank.activity(verify=lambda _: None, verify_after=AT_ONCE))
    assert (await shop.fail(timeout=1)).type == "OUTCOME_UNKNOWN"
    assert bank.calls == 1


async def test_an_attempt_that_is_only_silent_is_not_taken_for_dead(own_worker, monkeypatch, gate):
    monkeypatch.setattr(claim, "ALIVE_EVERY_SECONDS", 3600)
    monkeypatch.setattr(once_rule, "LOST_AFTER_SECONDS", 0.01)
    bank = Bank(gate)
    shop = await own_worker(bank.activity(verify=lambda _: None, verify_after=AT_ONCE))
    assert (await shop.fail(timeout=1)).type == "OUTCOME_UNKNOWN"
    assert bank.calls == 1


async def test_an_attempt_that_wakes_takes_back_that_it_was_not_applied(own_worker, database, monkeypatch):
    monkeypatch.setattr(claim, "ALIVE_EVERY_SECONDS", 0.05)
    bank = Bank(asyncio.Event())
    await (await own_worker(bank.activity())).start()
    await until(lambda: bank.calls)
    await database.write(lambda connection: connection.execute(table.update().values(state="not_applied")))
    await until(lambda: database.read(lambda connection: connection.execute(table.select()).one().state == "sending"))


async def test_an_interrupted_attempt_is_not_run_again_before_its_deadline(own_worker):
    """It may have left a thread behind, as `asyncio.to_thread` does."""
    calls = []

    @activity.defn
    @surefoot.once(verify=lambda _: None, verify_after=AT_ONCE)
    async def charge(order: Order) -> Receipt:
        calls.append(order)
        raise asyncio.CancelledError

    shop = await own_worker(charge)
    assert (await shop.fail(attempts=2, timeout=3600)).type == "OUTCOME_UNKNOWN"
    assert len(calls) == 1


@pytest.mark.parametrize(("found", "number"), [(Receipt(9), 9), (None, 2)])
async def test_verify_settles_a_failure_without_a_person(own_worker, errors, found, number):
    shop = await own_worker(Bank(OSError()).activity(verify=lambda _: found, verify_after=AT_ONCE))
    assert await shop.run() == {"number": number}
    assert await errors.list(status="all") == []


async def test_a_verify_that_fails_proves_nothing(own_worker):
    shop = await own_worker(Bank(OSError()).activity(verify=lambda _: 1 / 0))
    assert "`verify` failed too: ZeroDivisionError" in (await shop.fail()).message


async def test_a_cancelled_call_is_unknown(own_worker, errors):
    begun = asyncio.Event()

    @activity.defn
    @surefoot.once
    async def charge(order: Order) -> None:
        while True:
            begun.set()
            activity.heartbeat()
            await asyncio.sleep(0.02)

    shop = await own_worker(charge, default_heartbeat_throttle_interval=timedelta(milliseconds=50))
    handle = await shop.start()
    await begun.wait()
    await handle.cancel()
    (error,) = await until(errors.list)
    assert "was interrupted" in error.message


@pytest.mark.both_engines
async def test_workflows_on_two_workers_share_one_charge(own_worker):
    bank = Bank(gate := asyncio.Event())
    keys = []
    charge = bank.activity(key=lambda order: keys.append(1) or order.id)
    shops = [await own_worker(charge), await own_worker(charge)]
    running = asyncio.gather(*(shop.run(attempts=1) for shop in shops * 2))
    await until(lambda: len(keys) == 4 and bank.calls)
    gate.set()
    assert await running == [{"number": 1}] * 4
    assert (await shops[0].fail(order=Order(cents=1))).type == "ARGUMENTS_DIFFER"
    assert await shops[0].run(order=Order("B2")) == {"number": 2}


async def test_without_a_key_only_the_same_work_is_the_same_call(own_worker, temporal):
    bank = Bank()
    shop = await own_worker(bank.activity())
    assert await shop.run(times=2) == {"number": 2}
    assert await shop.run(continues=True) == {"number": 4}
    assert await shop.run(failing_runs=2) == {"number": 5}
    reused = uuid.uuid4().hex
    assert await shop.run(id=reused) == {"number": 6}
    assert await shop.run(id=reused) == {"number": 7}
    execution = WorkflowExecution(workflow_id=reused)
    await temporal.client.workflow_service.reset_workflow_execution(
        ResetWorkflowExecutionRequest(
            namespace="default", workflow_execution=execution, workflow_task_finish_event_id=4, request_id=reused
        ),
        retry=True,
    )
    assert await temporal.client.get_workflow_handle(reused).result() == {"number": 7}
    assert (await shop.fail(times=2, activity_id="pay")).type == "CONFIG_ERROR"


async def test_a_method_on_a_thread(own_worker):
    class Till:
        def __init__(self):
            self.threads = []

        def find(self, order):
            return Receipt(len(self.threads))

        @activity.defn
        @surefoot.once(key=by_id, verify=find)
        def charge(self, order: Order) -> Receipt:
            self.threads.append(threading.current_thread().name)
            raise OSError

    till = Till()
    shop = await own_worker(till.charge, activity_executor=ThreadPoolExecutor(1, "theirs"), max_concurrent_activities=1)
    assert [await shop.run(), await shop.run()] == [{"number": 1}] * 2
    assert till.threads == ["theirs_0"]


async def test_a_threaded_activity_sends_heartbeats_while_it_waits(own_worker):
    begun, gate = threading.Event(), threading.Event()

    @activity.defn
    @surefoot.once(key=by_id)
    def charge(order: Order) -> Receipt:
        begun.set()
        gate.wait(60)
        return Receipt(1)

    async def has_sent_one():
        pending = (await waiter.describe()).raw_description.pending_activities
        return pending and pending[0].HasField("last_heartbeat_time")

    shop = await own_worker(charge, activity_executor=ThreadPoolExecutor(100))
    await shop.start()
    await until(begun.is_set)
    waiter = await shop.start(heartbeat=30, attempts=1)
    await until(has_sent_one)
    gate.set()
    assert await waiter.result() == {"number": 1}


async def test_an_attempt_that_was_wrongly_taken_for_dead_is_reported(own_worker, errors, database):
    bank = Bank(gate := asyncio.Event())
    shop = await own_worker(bank.activity(key=by_id))
    frozen = await shop.start()
    await until(lambda: bank.calls)
    await database.write(lambda connection: connection.execute(table.update().values(state="not_applied", claim="x")))
    await shop.run()
    gate.set()
    await frozen.result()
    assert [error.error_code for error in await errors.list()] == ["SUPERSEDED"]


async def test_nothing_of_the_call_is_stored_in_clear(own_worker, errors, settings):
    shop = await own_worker(Bank(OSError("private-text")).activity(key=by_id))
    await shop.fail(order=Order("private-key", 987654321))
    await errors.resolve(await errors.ids(), delivered=True, result={"number": 123456789})
    stored = b"".join(file.read_bytes() for file in settings.home.glob("surefoot.db*"))
    assert [text for text in (b"private-", b"987654321", b"123456789", b"payloads") if text in stored] == []


@pytest.mark.both_engines
async def test_retention_forgets_only_what_is_settled(own_worker, database):
    shop = await own_worker(Bank(OSError()).activity(key=by_id))
    await shop.fail()
    await shop.run(order=Order("B2"))
    await database.write(once_calls.delete_some, float("inf"))
    assert await database.read(
        lambda connection: connection.scalars(table.select().with_only_columns(table.c.state)).all()
    ) == ["unknown"]

from decimal import Decimal

import pydantic
import pytest
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from surefoot.activities.once.function import Function, UnfitResultError
from surefoot.once_decorator import Options
from tests.support.once import Receipt


class Invoice(pydantic.BaseModel):
    total: Decimal


def function(returns=Receipt, takes=int, args=(1,), key=None, verify=None):
    def charge(order): ...

    charge.__annotations__ = {"order": takes, "return": returns}
    environment = ActivityEnvironment()
    environment.payload_converter = pydantic_data_converter.payload_converter
    return environment.run(Function, charge, Options(key, verify, 0), args)


@pytest.mark.parametrize(
    ("returns", "result"),
    [
        (Receipt, Receipt(1)),
        (list[Receipt], [Receipt(1)]),
        (Invoice, Invoice(total=Decimal("1.10"))),
        (Receipt | None, None),
        (None, None),
        (bytes, b"\xff"),
    ],
)
def test_a_result_keeps_its_type(returns, result):
    own = function(returns)
    assert own.unpack_result(own.pack_result(result)) == result


@pytest.mark.parametrize(
    ("takes", "first", "second", "is_same"),
    [
        (dict[str, int], {"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
        (set[int], [1, 2], [2, 1], True),
        (list[int], [1, 2], [2, 1], False),
        (Receipt, "text", Receipt(1), False),
    ],
)
def test_arguments_are_compared_by_value(takes, first, second, is_same):
    stored = function(takes=takes, args=[first]).arguments
    assert function(takes=takes, args=[second]).has_arguments(stored) is is_same


@pytest.mark.parametrize(
    ("returns", "answer", "is_found"),
    [
        (Receipt, Receipt(1), True),
        (Receipt, None, False),
        (Receipt, False, False),
        (None, True, True),
        (None, False, False),
        (int, 0, True),
    ],
)
async def test_verify_answers(returns, answer, is_found):
    assert (await function(returns, verify=lambda _: answer).verify() is not None) is is_found


@pytest.mark.parametrize(
    ("returns", "answer"),
    [(None, None), (bool, False), (Receipt, True), (Receipt, []), (list[Receipt], []), (dict, {}), (str, "")],
)
async def test_an_answer_that_could_mean_either_is_no_answer(returns, answer):
    with pytest.raises(UnfitResultError):
        await function(returns, verify=lambda _: answer).verify()


@pytest.mark.parametrize(
    "key", [lambda _: None, lambda _: "", lambda _: 1.5, lambda _: "x" * 501, lambda order: order.id]
)
async def test_a_bad_key_is_refused(key):
    with pytest.raises(ApplicationError, match="The `key` of charge"):
        await function(key=key).key()

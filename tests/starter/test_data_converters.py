from dataclasses import replace

import pytest
from temporalio.converter import BinaryNullPayloadConverter, CompositePayloadConverter, DataConverter

import surefoot
from surefoot.starter.data_converters import converter_for_calls, data_converter, with_converter
from tests.support.codecs import LENIENT, STRICT


class OnlyNull(CompositePayloadConverter):
    def __init__(self):
        super().__init__(BinaryNullPayloadConverter())


@pytest.mark.parametrize(
    ("of_worker", "setting", "chosen"),
    [(LENIENT, None, DataConverter.default), (STRICT, None, STRICT), (LENIENT, "tests.support.codecs:STRICT", STRICT)],
)
async def test_calls_are_encoded_as_the_commands_do_if_the_worker_can_read_that(temporal, of_worker, setting, chosen):
    settings = surefoot.Settings(data_converter=setting)
    assert await converter_for_calls(settings, with_converter(temporal.client, of_worker)) is chosen


@pytest.mark.parametrize(
    ("of_worker", "cause"),
    [
        (DataConverter.default, "cannot read what this one writes"),
        (replace(LENIENT, payload_converter_class=OnlyNull), "cannot carry Surefoot's messages"),
    ],
)
async def test_a_converter_that_would_leave_runs_stuck_is_refused(temporal, of_worker, cause):
    settings = surefoot.Settings(data_converter="tests.support.codecs:STRICT")
    with pytest.raises(surefoot.BadInputError, match=cause):
        await converter_for_calls(settings, with_converter(temporal.client, of_worker))


@pytest.mark.parametrize(("name", "cause"), [("no_such:one", "cannot be imported"), ("os:sep", "not a DataConverter")])
def test_a_setting_that_names_no_converter_is_refused(name, cause):
    with pytest.raises(surefoot.BadInputError, match=cause):
        data_converter(surefoot.Settings(data_converter=name))

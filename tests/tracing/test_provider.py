import sys

import pytest

from surefoot import tracing
from surefoot.tracing.provider import wanted_exporters

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        ({}, []),
        ({"OTEL_SERVICE_NAME": "shop", "OTEL_EXPORTER_OTLP_ENDPOINT": ""}, []),
        (ENDPOINT, ["http/protobuf"]),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "a", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, ["grpc"]),
        (
            ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"},
            ["grpc"],
        ),
        ({"OTEL_TRACES_EXPORTER": "otlp, console"}, ["http/protobuf", "console"]),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, []),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, []),
    ],
)
def test_the_variables_choose_the_exporters(variables, wanted):
    assert wanted_exporters(variables) == wanted


@pytest.mark.parametrize(
    ("name", "value"), [("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"), ("OTEL_TRACES_EXPORTER", "zipkin")]
)
def test_a_variable_that_cannot_be_followed_is_named(collector, monkeypatch, caplog, name, value):
    monkeypatch.setenv(name, value)
    assert tracing.tracer() is None
    assert f"{name} can be" in caplog.text


def test_a_malformed_header_is_reported_without_its_value(collector, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Bearer sk-live")
    tracing.tracer()
    assert "OTEL_EXPORTER_OTLP_HEADERS" in caplog.text
    assert "sk-live" not in caplog.text


def test_a_missing_extra_is_named(collector, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk", None)
    assert tracing.tracer() is None
    assert "pip install 'surefoot[otel]'" in caplog.text


@pytest.mark.fresh_interpreter
async def test_a_short_command_sends_its_spans_before_it_exits(shell, receiver):
    shell.environment |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=shop",
        "OTEL_SERVICE_NAME": "sync",
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
    }
    await shell.run("run", shell.flow("steps: {a: {type: http, url: API/a}}"))
    assert sorted(span.name for span in receiver.spans) == ["GET", "start test", "test", "test/a"]
    assert {span.service for span in receiver.spans} == {"sync"}
    assert receiver.requests[0].headers["x-team"] == "shop"

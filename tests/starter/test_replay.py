import base64
import json

import pytest
from temporalio.converter import DataConverter

from surefoot import BadInputError
from surefoot.starter import history_files
from surefoot.starter.replay import replay_files
from tests.replay.record import HISTORIES

HISTORY = json.loads((HISTORIES / "retries.json").read_text())[0]
TEXT, EVENTS = json.dumps(HISTORY), HISTORY["events"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_in_the_encodings_of_a_shell(tmp_path, encoding):
    (file := tmp_path / "run.json").write_text(TEXT, encoding)
    assert len(history_files.read(file)[0].events) == len(EVENTS)


def test_a_history_that_temporal_saved_has_its_id_in_its_first_event(tmp_path):
    (file := tmp_path / "events.json").write_text(json.dumps({"events": EVENTS}))
    assert history_files.read(file)[0].workflow_id == HISTORY["workflowId"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"runId": "a"}, "no `events`"),
        ([], "no `events`"),
        ({"events": []}, "no `events`"),
        ({"events": [1]}, "not a dictionary"),
        ({"events": [{"eventId": "x"}]}, "eventId"),
        ({"events": EVENTS[1:]}, "not the start"),
        ({"events": EVENTS[:5] + EVENTS[6:]}, "missing"),
        ({"events": [*EVENTS[:3], {"eventId": 4}]}, "missing"),
        ({"events": EVENTS, "children": [{}]}, "no `events`"),
    ],
)
def test_what_is_not_a_history_is_refused(tmp_path, value, cause):
    (file := tmp_path / "run.json").write_text(json.dumps(value))
    with pytest.raises(ValueError, match=cause):
        history_files.read(file)


@pytest.mark.parametrize(("name", "cause"), [(".", "has no .json file"), ("gone", "There is no folder")])
def test_a_folder_without_histories_is_refused(tmp_path, name, cause):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(BadInputError, match=cause):
        history_files.find(tmp_path / name)


@pytest.fixture(scope="module")
async def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("histories")
    (folder / "below").mkdir()
    for name, text in {
        "below/altered.json": TEXT.replace('"name": "http"', '"name": "sql"'),
        "broken.json": TEXT[:100],
        "checkout.json": TEXT.replace("surefoot.run", "Checkout"),
        "good.json": TEXT,
        "just-started.json": json.dumps({"events": EVENTS[:1]}),
        "notes.md": "",
        ".DS_Store": "",
    }.items():
        (folder / name).write_text(text)
    return await replay_files(folder, DataConverter.default)


def test_a_mismatch_names_its_run(report):
    assert [one.run_id for one in report.mismatches] == [HISTORY["workflowId"]]


def test_a_mismatch_names_its_cause(report):
    assert report.mismatches[0].cause.endswith("event 'sql' does not match activity type of activity command 'http'")


def test_a_bad_file_does_not_stop_the_others(report):
    assert report.replayed == 3


def test_a_broken_file_and_another_workflow_are_reported(report):
    assert [one.file.rpartition("/")[2] for one in report.unusable] == ["broken.json", "checkout.json"]


def test_the_files_that_were_not_read_are_listed(report):
    assert [one.rpartition("/")[2] for one in report.ignored] == ["notes.md"]


async def test_a_history_that_a_codec_wrote_points_to_the_setting(tmp_path):
    plain, encrypted = (base64.b64encode(one).decode() for one in (b"json/plain", b"binary/encrypted"))
    (tmp_path / "run.json").write_text(TEXT.replace(plain, encrypted))
    assert "SUREFOOT_DATA_CONVERTER" in (await replay_files(tmp_path, DataConverter.default)).mismatches[0].cause

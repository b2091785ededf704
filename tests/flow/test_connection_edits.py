import pytest

from surefoot.exceptions import BadInputError
from surefoot.flow.connection_edits import concealed, require_same_server, restored
from surefoot.flow.masking import Mask

STORED = Mask.of(["a-stored-hunter2"])
IN_CLEAR = [
    {"auth": {"bearer": "hunter2"}},
    {"auth": {"bearer": "hunter2{{ secrets.REST }}"}},
    {"auth": {"bearer": "{{ 'hunter2' }}"}},
    {"auth": {"basic": {"username": "hunter2"}}},
    {"auth": {"api_key": {"query": "k", "value": "hunter2"}}},
    {"auth": {"login": {"url": "/in?token=hunter2", "json": {"pins": ["hunter2"]}}}},
    {"auth": {"oauth2": {"jwt": {"private_key": "hunter2", "claims": {"secret": "hunter2"}}}}},
    {"headers": {"X-Shop": "hunter2"}},
    {"base_url": "https://me:hunter2@shop.example/?api_key=hunter2&v=2"},
    {"base_url": "https://shop.example/a-stored-hunter2"},
    {"proxy": "http://me:hunter2@proxy.example"},
    {"url": "postgresql://me:p@ss/hunter2@db.example/shop?sslpassword=hunter2"},
    {"password": "hunter2", "port": 21},
]


@pytest.mark.parametrize("written", IN_CLEAR)
def test_a_credential_in_clear_is_not_shown(written):
    assert "hunter2" not in str(concealed(written, STORED))


@pytest.mark.parametrize("written", [*IN_CLEAR, {"password": 1234}])
def test_a_credential_that_is_left_alone_stays(written):
    assert restored(concealed(written, STORED) | {"rate": "2/s"}, written, STORED) == written | {"rate": "2/s"}


@pytest.mark.parametrize(
    "written",
    [
        {"auth": {"bearer": "{{ secrets.TOKEN | trim }}"}},
        {"headers": {"Authorization": "Token {{ secrets.TOKEN }}", "Accept": "text/csv"}},
        {"url": "postgresql://me:{{ secrets.PASSWORD }}@db.example/shop?sslmode=require"},
        {"base_url": "https://shop.example?key={{ secrets.KEY }}"},
    ],
)
def test_a_reference_to_a_secret_is_shown(written):
    assert concealed(written, STORED) == written


def test_a_path_is_changed_around_its_hidden_login():
    edited, written = {"base_url": "https://***@shop.example/v2"}, {"base_url": "https://me:hunter2@shop.example/v1"}
    require_same_server(edited, whole := restored(edited, written, STORED), written)
    assert whole == {"base_url": "https://me:hunter2@shop.example/v2"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"base_url": "https://a.example"}, {"base_url": "https://b.example"}),
        ({"base_url": "https://a.example"}, {"base_url": "http://a.example"}),
        ({"base_url": "https://a.example"}, {"base_url": "https://a.example{{ vars.rest }}"}),
        ({"base_url": "https://a.example"}, {}),
        ({}, {"proxy": "http://b.example"}),
        ({"host": "a.example"}, {"host": "b.example"}),
        ({"url": "mysql://me@a.example/shop"}, {"url": "mysql://me@b.example/shop"}),
        ({"auth": {"login": {"url": "/in"}}}, {"auth": {"login": {"url": "https://b.example/in"}}}),
    ],
)
def test_a_hidden_credential_does_not_go_to_another_server(before, after):
    written, typed = before | {"password": "hunter2"}, after | {"password": "another"}
    require_same_server(typed, typed, written)
    with pytest.raises(BadInputError, match="not sent to another server"):
        require_same_server(after | {"password": "***"}, after | {"password": "hunter2"}, written)


@pytest.mark.parametrize("edited", [{"headers": {"Renamed": "***"}}, {"headers": {"Key": "Token ***"}}])
def test_a_mask_is_never_stored(edited):
    with pytest.raises(BadInputError, match="in place of a credential"):
        restored(edited, {"headers": {"Key": "hunter2"}}, STORED)

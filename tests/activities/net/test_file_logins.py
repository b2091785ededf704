import logging
import sqlite3

import pytest

import surefoot
from surefoot.flow.loading import load_flow
from tests.support.file_servers import KINDS, PASSWORD, certificate, public_key, serve_files, ssh_key
from tests.support.flows import flow_data


@pytest.fixture
async def server(request, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # where the known-hosts file is looked for
    async with serve_files(getattr(request, "param", "sftp"), tmp_path / "served") as server:
        (server.folder / "a.txt").write_text("hello")
        yield server


def flow(connection):
    return f"connections: {{files: {connection}}}\nsteps: {{get: {{type: download, connection: files, path: a.txt, retry: FAST}}}}"


@pytest.fixture
def download(run):
    """The error's code, after one attempt, or else the file's text."""

    async def download(connection, **input):
        step = (await run(flow(connection), **input)).steps["get"]
        assert step.attempts == 1
        download.message = step.error and step.error["message"]
        return step.error["errorCode"] if step.error else step.output["content"]

    return download


@pytest.mark.parametrize("server", KINDS, indirect=True)
async def test_a_refused_login_is_tried_once(download, server):
    assert await download(server.connection(password="wrong")) == "CREDENTIAL_ERROR"
    assert server.connections == 1
    assert "refused the login" in download.message


async def test_a_host_key_is_checked_before_the_password_is_sent(download, server):
    fingerprint = ssh_key("host").get_fingerprint()
    for wrong in (public_key("other"), ssh_key("other").get_fingerprint(), None):
        assert await download(server.connection(host_key=wrong)) == "CREDENTIAL_ERROR"
        assert "host key" in download.message
        assert server.logins == 0
        assert wrong is None or fingerprint in download.message
    assert await download(server.connection(host_key="yes")) == "CONFIG_ERROR"
    scanned = f"# a comment\nexample.com {public_key('other')}\nexample.com {public_key('host')} root@box\n"
    for right in (fingerprint, f"256 {fingerprint} root@box (ED25519)", scanned):
        assert await download(server.connection(host_key=right)) == "hello"


async def test_the_known_hosts_file_is_the_default(download, server, tmp_path):
    (tmp_path / ".ssh").mkdir()
    for name, expected in (("other", "CREDENTIAL_ERROR"), ("host", "hello")):
        (tmp_path / ".ssh/known_hosts").write_text(f"[{server.host}]:{server.port} {public_key(name)}\n")
        assert await download(server.connection(host_key=None)) == expected
    assert await download(server.connection(host_key=ssh_key("other").get_fingerprint())) == "CREDENTIAL_ERROR"


async def test_only_the_right_private_key_and_passphrase_log_in(download, server):
    def login(name, locked_with=None, **keys):
        key = ssh_key(name).export_private_key("pkcs8-pem" if locked_with else "openssh", locked_with).decode()
        return server.connection(password=None, private_key=key.strip(), **keys)

    assert await download(login("client")) == "hello"
    assert await download(login("client", "sesame", passphrase="sesame")) == "hello"
    for refused in (login("other"), login("client", "sesame"), login("client", "sesame", passphrase="no")):
        assert await download(refused) == "CREDENTIAL_ERROR"


@pytest.mark.parametrize("server", ["ftps"], indirect=True)
@pytest.mark.tls
async def test_a_certificate_is_checked_before_the_password_is_sent(download, server):
    for keys in ({"certificate": None}, {"certificate": certificate("127.0.0.2")[0]}, {"host": "localhost"}):
        assert await download(server.connection(**keys)) == "CREDENTIAL_ERROR"
        assert "certificate" in download.message
        assert server.logins == 0
    assert await download(server.connection(certificate="yes")) == "CONFIG_ERROR"


@pytest.mark.parametrize("server", ["ftp"], indirect=True)
async def test_ftps_never_falls_back_to_clear_text(download, server):
    assert await download(server.connection(type="ftps")) == "CONFIG_ERROR"
    assert server.logins == 0


async def test_ftp_to_an_sftp_server_says_so(download, server):
    assert await download(server.connection(type="ftp", host_key=None)) == "CONFIG_ERROR"
    assert "SSH" in download.message


@pytest.mark.parametrize("server", ["ftp"], indirect=True)
async def test_a_login_cannot_add_a_command(download, server):
    for key in ("username", "password"):
        assert await download(server.connection(**{key: "{{ input.x }}"}), x="a\r\nDELE a.txt") == "CONFIG_ERROR"
    assert server.connections == 0


@pytest.fixture
def settings(settings, request):
    return settings.model_copy(update={"allow_hosts": getattr(request, "param", [])})


@pytest.mark.parametrize(
    ("settings", "from_data"),
    [
        ([], "ADDRESS_BLOCKED"),
        (["127.0.0.2"], "hello"),
        (["127.0.0.0/30"], "hello"),
        (["127.0.0.2:1"], "ADDRESS_BLOCKED"),
    ],
    indirect=["settings"],
)
async def test_a_host_from_data_passes_the_address_guard(download, client, tmp_path, from_data):
    await client.secrets.set("HOST", "127.0.0.2")
    async with serve_files("ftp", tmp_path / "served", "127.0.0.2") as server:
        (server.folder / "a.txt").write_text("hello")
        assert await download(server.connection(host="{{ input.host }}"), host="127.0.0.2") == from_data
        assert await download(server.connection(host="127.0.0.{{ input.n }}"), n=2) == from_data
        assert server.connections == (2 if from_data == "hello" else 0)
        assert await download(server.connection(host="{{ secrets.HOST }}")) == "hello"


@pytest.mark.parametrize("server", ["ftp", "sftp"], indirect=True)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_secrets_appear_nowhere(run, server, client, temporal, settings, caplog):
    caplog.set_level(logging.DEBUG, "surefoot")
    await client.secrets.set("PASSWORD", PASSWORD)
    await client.secrets.set("KEY", key := "-----BEGIN OPENSSH PRIVATE KEY-----\nbm90LWEta2V5LWF0LWFsbA==")
    (server.folder / "a.txt").write_text(f"the password is {PASSWORD}")
    logins = [{}, {"username": "{{ secrets.PASSWORD }}"}]
    logins += [{"private_key": "{{ secrets.KEY }}"}] if server.kind == "sftp" else []
    reports = [await run(flow(server.connection(password="{{ secrets.PASSWORD }}", **keys))) for keys in logins]
    assert reports[0].steps["get"].output == {"content": "the password is ***"}
    assert {report.error["errorCode"] for report in reports[1:]} == {"CREDENTIAL_ERROR"}
    database = sqlite3.connect(next(settings.home.glob("*.db")))
    seen = [caplog.text.encode(), *(repr(row).encode() for row in _rows(database))]
    database.close()
    for report in reports:
        history = await temporal.client.get_workflow_handle(report.run_id).fetch_history()
        seen += [event.SerializeToString() for event in history.events]
    assert not [text for text in seen if PASSWORD.encode() in text or key[-20:].encode() in text]


def _rows(database):
    for (table,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
        yield from database.execute(f'select * from "{table}"')


@pytest.mark.parametrize(
    ("connection", "cause"),
    [
        ("{type: sftp}", "`host` is required"),
        ("{type: sftp, host: 'sftp://example.com/in'}", "is not a host"),
        ("{type: sftp, host: 'example.com:22'}", "is not a host"),
        ("{type: ftp, host: example.com, port: 70000}", "is not a port"),
        ("{type: ftp, host: example.com, host_key: x}", "does not take `host_key`"),
        ("{type: ftp, host: example.com, certificate: x}", "does not take `certificate`"),
        ("{base_url: 'https://example.com'}", "needs FTP, FTPS, SFTP or S3"),
    ],
)
def test_a_connection_that_cannot_work_is_refused(connection, cause):
    with pytest.raises(surefoot.FlowError, match=cause):
        load_flow(flow_data(flow(connection)))


@pytest.mark.fresh_interpreter
async def test_without_the_extra_only_its_flows_are_refused(shell):
    without = "import sys; sys.modules.update(aioftp=None, asyncssh=None); import surefoot.worker, surefoot.cli as c; c.main()"
    files = shell.flow(flow("{type: sftp, host: example.com}"), "files.yaml")
    plain = shell.flow("steps: {one: {type: set, value: 1}}", "plain.yaml")
    refused, accepted = (shell.start("check", name, program=("-c", without)) for name in (files, plain))
    await accepted.ended()
    await refused.ended(2)
    assert "files.yaml:3" in refused.stderr
    assert "pip install 'surefoot[ftp]'" in " ".join(refused.stderr.split())

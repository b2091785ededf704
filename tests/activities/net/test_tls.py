import asyncio
import contextlib
import http.server
import ssl
import sys
import tempfile
import threading
import time

import certifi
import httpx
import pytest
from cryptography.hazmat.primitives import serialization

import surefoot
from surefoot.activities.net.route import DIRECT, ClientCertificate, Route
from surefoot.activities.net.tls import tls_context
from surefoot.activities.net.transport import Network, RawRequest
from surefoot.flow import limits
from surefoot.flow.errors import StepError
from surefoot.flow.loading import load_flow
from tests.support.api import Api, Gate, reply
from tests.support.flows import flow_data
from tests.support.tls import ca_pem, client_pem, server_context
from tests.support.waiting import until

pytestmark = pytest.mark.tls
CERTIFICATE, KEY = client_pem()
CLIENT = ClientCertificate(CERTIFICATE, KEY, "")
TLS = 'tls: {ca: "{{ secrets.CA }}", certificate: "{{ secrets.CERTIFICATE }}", private_key: "{{ secrets.KEY }}"}'


def encrypted_key():
    key, encryption = serialization.load_pem_private_key(KEY.encode(), None), serialization.BestAvailableEncryption
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption(b"pw")).decode()


@pytest.fixture
async def api():
    async with Api.serve(tls=server_context(clients=ssl.CERT_OPTIONAL)) as server:
        yield server


@pytest.fixture
async def send():
    network = Network([])

    async def send(url, route):
        """Returns the status, or the error."""
        request = RawRequest("POST", httpx.URL(url), {}, b"{}", route=route)
        try:
            return (await network.send(request, time.time() + 30, is_trusted=True))[0].status_code
        except StepError as error:
            return error

    yield send
    await network.close()


@pytest.fixture
async def stored_secrets(client):
    for name, value in {"CA": ca_pem(), "CERTIFICATE": CERTIFICATE, "KEY": KEY}.items():
        await client.secrets.set(name, value)


async def test_a_private_authority_is_trusted_only_on_the_route_that_names_it(send, api):
    assert await send(api.url, Route(ca=f"# Főtanúsítvány\n{ca_pem('other')}{ca_pem()}")) == 200
    error = await send(api.url, DIRECT)
    assert "the certificate is not trusted" in error.message
    assert "tls.ca" in error.hint
    assert error.maybe_applied is False
    assert len(api.log) == 1


async def test_a_certificate_for_another_host_is_refused(send):
    async with Api.serve(tls=server_context("other.test")) as api:
        assert "mismatch" in (await send(api.url, Route(ca=ca_pem()))).message


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", None])
async def test_mozillas_list_or_the_environments_stays_trusted(send, api, tmp_path, monkeypatch, variable):
    (file := tmp_path / "ca.pem").write_text(ca_pem())
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(file)) if variable else monkeypatch.setattr(certifi, "where", lambda: str(file))
    assert await send(api.url, Route(ca=f"{ca_pem('other')}{tmp_path}")) == 200


@pytest.mark.parametrize("client_certificate", [CLIENT, ClientCertificate(KEY + CERTIFICATE, encrypted_key(), "pw")])
async def test_a_socket_with_a_client_certificate_serves_no_other_route(send, api, client_certificate):
    for route in (Route(ca_pem(), client_certificate), Route(ca_pem())):
        await send(api.url, route)
    assert [bool(request.certificate) for request in api.log] == [True, False]


def test_the_key_is_never_on_disk_in_clear(tmp_path, monkeypatch):
    seen, load = [], ssl.SSLContext.load_cert_chain

    def load_and_look(context, *arguments, **keywords):
        seen.extend(file.read_text() for file in tmp_path.iterdir())
        load(context, *arguments, **keywords)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", load_and_look)
    tls_context.__wrapped__(None, CLIENT)
    assert ["BEGIN ENCRYPTED PRIVATE KEY" in text for text in seen] == [True]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        (Route(ca=""), "`tls.ca` is not a certificate"),
        (Route(ca=ca_pem().replace("MII", "mii")), "`tls.ca` is not a certificate"),
        (Route(client=CLIENT._replace(certificate=KEY)), "`tls.certificate` is not a certificate"),
        (Route(client=CLIENT._replace(private_key=CERTIFICATE)), "`tls.private_key` is not a private key"),
        (Route(client=CLIENT._replace(private_key=client_pem("other")[1])), "does not match"),
        (Route(client=CLIENT._replace(private_key=encrypted_key())), "`tls.passphrase`"),
    ],
)
async def test_settings_that_cannot_be_used_are_named(send, api, route, cause):
    error = await send(api.url, route)
    assert cause in error.message
    assert error.code == "CONFIG_ERROR"


@contextlib.asynccontextmanager
async def strict_server(version):
    """Unlike asyncio's servers, this one says why it ends a handshake, and closes only after the client has."""
    context = server_context(clients=ssl.CERT_REQUIRED)
    context.maximum_version = version

    class Server(http.server.ThreadingHTTPServer):
        def finish_request(self, request, address):
            with request.dup() as raw, contextlib.suppress(OSError):
                with contextlib.suppress(ssl.SSLError):
                    context.wrap_socket(request, server_side=True).close()
                while raw.recv(4096):
                    pass

    with Server(("127.0.0.1", 0), None) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            await asyncio.to_thread(server.shutdown)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("client_certificate", [None, ClientCertificate(*client_pem("other"), "")])
async def test_a_refused_client_certificate_proves_that_nothing_was_applied(send, version, client_certificate):
    async with strict_server(version) as url:
        error = await send(url, Route(ca_pem(), client_certificate))
    assert "client certificate" in error.message + error.hint
    assert error.maybe_applied is False


async def test_nothing_is_sent_to_a_server_that_hangs_up_without_a_reason(send):
    async with Api.serve(tls=server_context(clients=ssl.CERT_REQUIRED)) as api:
        error = await send(api.url, Route(ca_pem()))
    assert "client certificate" in error.message + error.hint
    assert error.maybe_applied is False


async def test_a_server_that_sends_no_session_ticket_is_not_awaited_for_long(send):
    (context := server_context(clients=ssl.CERT_REQUIRED)).num_tickets = 0
    async with Api.serve(tls=context) as api:
        assert await send(api.url, Route(ca_pem(), CLIENT)) == 200


async def test_idle_pools_make_room_and_a_busy_one_stays(monkeypatch, other_api):
    monkeypatch.setattr(limits, "CONNECTION_POOLS", 2)
    other_api.script("/slow", gate := Gate())
    network = Network([])

    def send(path, name):
        request = RawRequest("GET", httpx.URL(other_api.url + path), {}, None, route=Route(ca=name))
        return network.send(request, time.time() + 30, is_trusted=True)

    slow = asyncio.create_task(send("/slow", "first"))
    await until(lambda: other_api.log)
    for name in "abc":
        await send("/quick", name)
    assert len(network._sessions._pools) == 2
    gate.open()
    assert (await slow)[0].status_code == 200
    await network.close()


@pytest.mark.usefixtures("stored_secrets")
async def test_the_certificate_goes_to_the_connections_origin_and_its_token_endpoint_only(run, api):
    async with Api.serve(tls=server_context(clients=ssl.CERT_OPTIONAL)) as other:
        other.script("/token", {"access_token": "a-token"})
        api.script("/a", reply(302, headers={"Location": f"{other.url}/b"}))
        report = await run(f"""
            connections:
              shop: {{base_url: API, {TLS}, auth: {{oauth2: {{token_url: "{other.url}/token", client_id: c}}}}}}
            steps: {{get: {{type: http, connection: shop, url: /a}}}}
        """)
    assert report.status == "completed"
    shown = {request.path: bool(request.certificate) for request in api.log + other.log}
    assert shown == {"/token": True, "/a": True, "/b": False}


@pytest.mark.usefixtures("stored_secrets")
@pytest.mark.parametrize(
    "auth",
    ["oauth2: {token_url: API/token, client_id: c}", "login: {url: /token, token: '{{ response.body.access_token }}'}"],
)
async def test_a_token_is_not_shared_between_client_certificates(run, api, client, auth):
    api.script("/token", {"access_token": "first-token"}, {"access_token": "second-token"})
    flow = f"connections: {{shop: {{base_url: API, {TLS}, auth: {{{auth}}}}}}}\nsteps: {{get: {{type: http, connection: shop, url: /a}}}}"
    await run(flow)
    for name, value in zip(("CERTIFICATE", "KEY"), client_pem(name="other.test"), strict=True):
        await client.secrets.set(name, value)
    await run(flow)
    assert api.received("/a")[1].headers["authorization"] == "Bearer second-token"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("tls: {ca: /etc/ca.pem}", "not a file's name"),
        ("tls: {certificate: '{{ secrets.A }}'}", "needs both"),
        ("tls: {passphrase: a}", "needs a `private_key`"),
        ("type: ftps, host: a.test, tls: {}", "does not take `tls`"),
        ("proxy: 'socks5://a.test:1080'", "must be http://"),
        ("proxy: 'a.test:3128'", "must be http://"),
        ("proxy: 'http://user:pass/word@a.test'", "must be http://"),
    ],
)
def test_a_route_that_cannot_work_is_refused(keys, cause):
    with pytest.raises(surefoot.FlowError, match=cause):
        load_flow(flow_data(f"connections: {{shop: {{{keys}}}}}\nsteps: {{one: {{type: set, value: 1}}}}"))


@pytest.mark.skipif(sys.platform == "darwin", reason="the keychain cannot be listed")
def test_the_systems_store_is_trusted_besides_mozillas_list(tmp_path, monkeypatch):
    (file := tmp_path / "ca.pem").write_text(ca_pem())
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setattr(certifi, "where", lambda: str(file))
    trusted = tls_context.__wrapped__(None, None).get_ca_certs(binary_form=True)
    assert set(trusted) >= set(ssl.create_default_context().get_ca_certs(binary_form=True))


def test_a_private_authority_need_not_have_the_extensions_that_python_3_13_asks_for(monkeypatch):
    strict = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda: strict)
    assert not tls_context.__wrapped__(ca_pem(), None).verify_flags & ssl.VERIFY_X509_STRICT

import contextlib
import socket
import ssl
import time
from urllib.parse import quote

import httpx
import pytest

from surefoot.activities.net.route import ClientCertificate, Route
from surefoot.activities.net.transport import Network, RawRequest
from surefoot.flow.errors import StepError
from tests.support.api import DROP, Api
from tests.support.proxy import PASSWORD, serve_proxy
from tests.support.tls import authority, ca_pem, client_pem, server_context

pytestmark = pytest.mark.needs_server
LOGIN = f"worker:{quote(PASSWORD, safe='')}"
SCHEMES = ["http", "https"]


@pytest.fixture(scope="module")
async def proxy(tmp_path_factory):
    async with serve_proxy(tmp_path_factory.mktemp("proxy")) as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
async def target(request):
    """A server on an address that the guard refuses unless it is allowed."""
    tls = server_context("127.0.0.2", "data.test", clients=ssl.CERT_OPTIONAL)
    async with Api.serve("127.0.0.2", tls=tls if getattr(request, "param", "") == "https" else None) as server:
        server.named_url = server.url.replace("127.0.0.2", "data.test")
        yield server


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Only this process can resolve `data.test`, so a request that arrives was not resolved by the proxy."""
    resolve = socket.getaddrinfo

    def resolve_test_names(host, *more, **named):
        if host == "missing.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve("127.0.0.2" if host == "data.test" else host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_test_names)


async def send(url, proxy, *, allowed=(), is_trusted=True, client=None, times=1):
    """Returns the status, or the error."""
    request = RawRequest("POST", httpx.URL(url), {}, b"{}", route=Route(ca_pem(), client, proxy, True))
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((network := Network(allowed)).close)
        try:
            for _ in range(times):
                response, _ = await network.send(request, time.time() + 30, is_trusted=is_trusted)
        except StepError as error:
            return error
    return response.status_code


@pytest.mark.parametrize("target", SCHEMES, indirect=True)
async def test_requests_arrive_without_the_proxys_login(proxy, target):
    assert await send(f"{target.url}/a%2Fb?c=%7e", f"http://{LOGIN}@{proxy}", times=2) == 200
    assert [request.raw_url for request in target.log] == ["/a%2Fb?c=%7e"] * 2
    assert [request for request in target.log if "proxy-authorization" in request.headers] == []


@pytest.mark.parametrize("target", SCHEMES, indirect=True)
@pytest.mark.parametrize("login", ["", "worker:wrong@"])
async def test_a_refused_login_proves_that_nothing_was_sent(proxy, target, login):
    error = await send(target.url, f"http://{login}{proxy}")
    assert error.code == "CREDENTIAL_ERROR"
    assert error.maybe_applied is False
    assert target.log == []


@pytest.mark.parametrize("target", SCHEMES, indirect=True)
async def test_a_proxy_that_is_down_proves_that_nothing_was_sent(target, closed_port):
    error = await send(target.url, f"http://{LOGIN}@127.0.0.1:{closed_port}")
    assert f"through the proxy 127.0.0.1:{closed_port}: the proxy cannot be reached" in error.message
    assert error.maybe_applied is False
    assert target.log == []


async def test_a_refused_tunnel_proves_that_nothing_was_sent(proxy, closed_port):
    error = await send(f"https://127.0.0.1:{closed_port}", f"http://{LOGIN}@{proxy}")
    assert "the proxy refused to connect (502)" in error.message
    assert error.maybe_applied is False


@pytest.mark.parametrize("target", SCHEMES, indirect=True)
async def test_a_lost_reply_may_have_been_applied(proxy, target):
    target.script("/", DROP)
    assert (await send(target.url, f"http://{LOGIN}@{proxy}")).maybe_applied is True
    assert len(target.log) == 1


@pytest.mark.parametrize("target", SCHEMES, indirect=True)
async def test_a_host_from_data_is_judged_before_the_proxy_is_asked(target, api):
    for url in (target.url, target.named_url, target.url.replace("127.0.0.2", "missing.test")):
        assert (await send(url, api.url, is_trusted=False)).code == "ADDRESS_BLOCKED"
    assert api.log == []


@pytest.mark.parametrize("target", SCHEMES, indirect=True)
async def test_the_proxy_is_given_the_address_that_was_judged(proxy, target):
    url, through = f"{target.named_url}/a%2Fb", f"http://{LOGIN}@{proxy}"
    assert await send(url, through, allowed=["127.0.0.2/32"], is_trusted=False, times=2) == 200
    assert target.log[1].raw_url == "/a%2Fb"
    assert target.log[1].headers["host"] == f"data.test:{target.port}"
    assert "proxy-authorization" not in target.log[1].headers


@pytest.mark.parametrize("target", ["https"], indirect=True)
@pytest.mark.tls
async def test_a_proxy_may_have_tls_itself(target, tmp_path):
    authority().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "proxy.pem")
    async with serve_proxy(tmp_path, "--cert-file", pem, "--key-file", pem) as port:
        client = ClientCertificate(*client_pem(), "")
        assert await send(target.url, f"https://{LOGIN}@127.0.0.1:{port}", client=client) == 200
    assert target.log[0].certificate


@pytest.mark.tls
async def test_a_proxy_is_not_shown_the_client_certificate(target):
    async with Api.serve(tls=server_context(clients=ssl.CERT_OPTIONAL)) as proxy:
        proxy.script("", 403)
        await send(f"https://127.0.0.2:{target.port}", proxy.url, client=ClientCertificate(*client_pem(), ""))
    assert [(request.method, request.certificate) for request in proxy.log] == [("CONNECT", None)]


def flow(proxy, url):
    return f"""
        connections: {{shop: {{proxy: "{proxy}"}}}}
        steps: {{post: {{type: http, connection: shop, method: POST, url: "{url}", json: {{}}, retry: FAST}}}}
    """


async def test_a_password_from_a_secret_is_escaped_and_masked(run, client, proxy, target):
    await client.secrets.set("PASSWORD", PASSWORD)
    target.script("/", {"echo": PASSWORD})
    report = await run(flow(f"http://worker:{{{{ secrets.PASSWORD }}}}@{proxy}", target.url))
    assert report.steps["post"].output["body"] == {"echo": "***"}
    assert "proxy.py" in target.log[0].headers["via"]


async def test_a_proxys_own_502_leaves_a_plain_write_unknown(run, proxy, closed_port):
    report = await run(flow(f"http://{LOGIN}@{proxy}", f"http://127.0.0.1:{closed_port}"))
    assert report.error["outcome"] == "unknown"
    assert report.steps["post"].attempts == 1


async def test_naming_a_proxy_does_not_open_its_host_to_data(run, client, other_api):
    await client.secrets.set("PROXY", other_api.url)
    for written in (other_api.url, "{{ secrets.PROXY }}"):
        report = await run(flow(written, "{{ input.url }}"), url=other_api.url)
        assert report.error["errorCode"] == "ADDRESS_BLOCKED"
    assert other_api.log == []


async def test_a_proxy_from_data_passes_the_address_guard(run, api, other_api):
    report = await run(flow("{{ input.proxy }}", "API"), proxy=other_api.url)
    assert report.error["errorCode"] == "ADDRESS_BLOCKED"
    assert other_api.log + api.log == []
    await run(flow(f"http://{{{{ input.user }}}}@127.0.0.2:{other_api.port}", "API"), user="eu")
    assert len(other_api.log) == 1


async def test_an_empty_proxy_is_not_taken_for_none(run, api):
    report = await run(flow("{{ input.proxy }}", "API"), proxy="")
    assert report.error["errorCode"] == "CONFIG_ERROR"
    assert api.log == []


async def test_the_environments_proxy_is_ignored(api, other_api, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, other_api.url)
    assert await send(api.url, None) == 200
    assert other_api.log == []

"""Every kind of connection judges a certificate by the same rules. `make test-tls` runs this on another Python."""

import asyncio
import contextlib
import re
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from surefoot.activities.net.databases import mysql
from surefoot.activities.net.file_servers import ftp
from surefoot.activities.net.tls import tls_context

pytestmark = pytest.mark.tls
# HTTP, proxies, S3 and email share the first. Each is given the file of what to trust, or None.
CONTEXTS = {
    "https": lambda file: tls_context.__wrapped__(file and file.read_text(), None),
    "ftps": lambda file: ftp._tls_context(file.read_text() if file else ""),
    "mysql": lambda file: mysql._tls({"ssl_ca": str(file)} if file else {"ssl_verify_cert": "true"}),
}


class Issued:
    """Has no key usage and no key identifiers, like one from a short `openssl req`."""

    def __init__(self, name, issuer=None, *, is_authority=False, days=1):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        signer, now = issuer or self, datetime.now(UTC)
        period = now - timedelta(days=2), now + timedelta(days=days)
        builder = x509.CertificateBuilder(signer.name, self.name, self.key.public_key(), 1, *period)
        builder = builder.add_extension(x509.BasicConstraints(is_authority, None), critical=False)
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        self.pem = builder.sign(signer.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        self.chain = self.pem + (issuer.chain if issuer else b"")


ROOT = Issued("root.test", is_authority=True)
INTERMEDIATE = Issued("intermediate.test", ROOT, is_authority=True)
SERVER = Issued("shop.test", INTERMEDIATE)


async def refusal(context, shown, folder):
    key_format = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (file := folder / "server.pem").write_bytes(shown.key.private_bytes(*key_format) + shown.chain)
    (own := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0, ssl=own)
    with contextlib.closing(server):
        try:
            address = server.sockets[0].getsockname()
            (await asyncio.open_connection(*address, ssl=context, server_hostname="shop.test"))[1].close()
        except ssl.SSLCertVerificationError as error:
            return error.verify_message
    return ""


@pytest.mark.parametrize("kind", CONTEXTS)
@pytest.mark.parametrize("source", ["connection", "system"])
@pytest.mark.parametrize(
    ("trusted", "shown", "reason"),
    [
        pytest.param(ROOT, SERVER, "^$", id="root"),
        pytest.param(INTERMEDIATE, SERVER, "^$", id="intermediate"),
        pytest.param(SERVER, SERVER, "^$", id="own"),
        pytest.param(Issued("other.test", is_authority=True), SERVER, "self.signed", id="stranger"),
        pytest.param(ROOT, Issued("shop.test", ROOT, days=-1), "expired", id="expired"),
        pytest.param(ROOT, Issued("other.test", ROOT), "mismatch", id="other-host"),
        pytest.param(ROOT, Issued("shop.test", Issued("a.test", ROOT)), "invalid CA", id="no-authority"),
    ],
)
async def test_a_certificate_is_judged_alike(kind, source, trusted, shown, reason, tmp_path, monkeypatch):
    (file := tmp_path / "trusted.pem").write_bytes(trusted.pem)
    (unrelated := tmp_path / "unrelated.pem").write_bytes(Issued("unrelated.test").pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(file if source == "system" else unrelated))
    context = CONTEXTS[kind](file if source == "connection" else None)
    assert re.search(reason, await refusal(context, shown, tmp_path))

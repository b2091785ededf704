"""Builds the TLS context of a route. That is slow, so it belongs in a thread."""

import functools
import os
import re
import secrets
import ssl
import sys
import tempfile

import certifi
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from surefoot.activities.net.route import ClientCertificate
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
_PEM_HINT = "Give the whole content of the file, with its line breaks and its BEGIN and END lines."


@functools.lru_cache(maxsize=limits.CONNECTION_POOLS)
def tls_context(ca: str | None, client: ClientCertificate | None) -> ssl.SSLContext:
    """Raises StepError for settings that cannot be used."""
    context = with_own_rules(_default_context())
    if ca is not None:
        try:
            # A bundle has comments between its certificates, and those need not be ASCII.
            context.load_verify_locations(cadata="\n".join(_CERTIFICATE.findall(ca)))
        except (ssl.SSLError, TypeError, ValueError):
            raise _unusable("`tls.ca` is not a certificate in PEM form") from None
    if client:
        _load_client_certificate(context, client)
    return context


def with_own_rules(context: ssl.SSLContext) -> ssl.SSLContext:
    """Python 3.13 has changed both defaults. A flow must not work on one version and fail on another."""
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate, or the server's own certificate, will do
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many private authorities leave out key usage and key identifiers
    return context


def _default_context() -> ssl.SSLContext:
    """Trusts the system's store, and Mozilla's list unless the environment names another."""
    if sys.platform == "darwin":
        import truststore

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:  # OpenSSL reads the store itself. truststore would have it do so again for each socket, on the event loop
        context = ssl.create_default_context()
    if file := os.environ.get("SSL_CERT_FILE"):
        context.load_verify_locations(file)
    elif folder := os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    else:
        context.load_verify_locations(certifi.where())
    return context


def _load_client_certificate(context: ssl.SSLContext, client: ClientCertificate) -> None:
    """`ssl` loads keys from files only, so the key is written under a password that never leaves memory."""
    try:
        chain = x509.load_pem_x509_certificates(client.certificate.encode())
    except ValueError:
        raise _unusable("`tls.certificate` is not a certificate in PEM form") from None
    key, password, pem = _private_key(client), secrets.token_hex().encode(), serialization.Encoding.PEM
    if key.public_key() != chain[0].public_key():
        hint = "Give the key that the certificate was issued for, and put the client's own certificate first."
        raise _unusable("`tls.private_key` does not match `tls.certificate`", hint)
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(certificate.public_bytes(pem) for certificate in chain)
        encryption = serialization.BestAvailableEncryption(password)
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption))
        file.flush()
        try:
            context.load_cert_chain(file.name, password=password)
        except ssl.SSLError as error:
            hint = "Have one issued with a stronger key or signature."
            raise _unusable(f"`tls.certificate` cannot be used: {error.reason}", hint) from None


def _private_key(client: ClientCertificate) -> PrivateKeyTypes:
    try:
        return serialization.load_pem_private_key(client.private_key.encode(), client.passphrase.encode() or None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        if client.passphrase or "ENCRYPTED" in client.private_key:
            hint = "An encrypted key needs its `passphrase`, and any other takes none."
            raise _unusable("`tls.private_key` cannot be read with this `tls.passphrase`", hint) from None
        raise _unusable("`tls.private_key` is not a private key in PEM form") from None


def _unusable(message: str, hint: str = _PEM_HINT) -> StepError:
    return StepError(Code.CONFIG_ERROR, message, hint)

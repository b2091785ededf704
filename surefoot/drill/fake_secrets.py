"""Fake values for a flow's secrets, each in the form that its use needs. A drill never reads a real secret."""

import base64
import functools
import re

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from surefoot.drill.fake_databases import fake_url_secrets
from surefoot.flow import values
from surefoot.flow.child_flows import descendants
from surefoot.flow.loading import LoadedFlow, with_connections
from surefoot.flow.values import Json, KeyPath

_LEADING_SECRET = re.compile(r"""\s*\{\{-?\s*secrets(?:\.|\[['"])(\w+)""")
_DECODED_SECRET = re.compile(
    r"secrets\.(?P<text>\w+)\s*\|\s*from_base64"
    r"""|hmac_sha256\(\s*(?:key\s*=\s*)?secrets\.(?P<key>\w+)[^)]*key_encoding\s*=\s*['"](?P<encoding>hex|base64)"""
)
_WALLET_SEED = bytes(range(32))
_WALLET_ADDRESS = Ed25519PrivateKey.from_private_bytes(_WALLET_SEED).public_key().public_bytes_raw()


def fake_secrets(loaded: LoadedFlow) -> dict[str, str]:
    made: dict[str, str] = {}
    for flow in (loaded, *descendants(loaded)):  # a use that needs a form comes before one that takes any text
        own = _fake_secrets_of(flow)
        made = own | made | {name: value for name, value in own.items() if value != f"stand-in-{_label(name)}"}
    return made


def _fake_secrets_of(loaded: LoadedFlow) -> dict[str, str]:
    made = {name: f"stand-in-{_label(name)}" for name in loaded.graph.secret_names}
    for path, text in values.leaves(with_connections(loaded.document.data, loaded.shared_connections)):
        if isinstance(text, str) and (use := _LEADING_SECRET.match(text)) and use[1] in made:
            made[use[1]] = _value_for(path, _label(use[1])) or made[use[1]]
        for use in _DECODED_SECRET.finditer(text) if isinstance(text, str) else ():
            if (name := use["text"] or use["key"]) in made:
                stand_in = f"stand-in-{_label(name)}".encode()
                made[name] = stand_in.hex() if use["encoding"] == "hex" else base64.b64encode(stand_in).decode()
    return made | fake_url_secrets(loaded)


def _label(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:50].strip("-") or "secret"


@functools.cache
def _signing_key() -> str:
    key = rsa.generate_private_key(65_537, 2_048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def _value_for(path: KeyPath, label: str) -> str | None:
    key = str(path[-1])
    if path[-2:] == ("jwt", "private_key"):
        return _signing_key()
    if key == "url" or key.endswith("_url"):
        return f"https://{label}.invalid"
    if key == "wallet":
        return values.dump_text(list(_WALLET_SEED + _WALLET_ADDRESS))
    return {"host": f"{label}.invalid", "port": "54321"}.get(key)


def with_fake_wallet(reply: Json, address: str) -> Json:
    """Replaces the real wallet in a recorded swap, since the fake wallet would refuse another wallet's accounts."""
    from solders.pubkey import Pubkey  # an optional dependency, but the run has swapped, so it is there

    match reply:
        case dict():
            return {key: with_fake_wallet(inner, address) for key, inner in reply.items()}
        case [str(encoded), "base64"]:  # an account's data
            data = base64.b64decode(encoded).replace(bytes(Pubkey.from_string(address)), _WALLET_ADDRESS)
            return [base64.b64encode(data).decode(), "base64"]
        case list():
            return [with_fake_wallet(inner, address) for inner in reply]
    return str(Pubkey(_WALLET_ADDRESS)) if reply == address else reply

"""Made-up values for a flow's secrets, each of the shape that its use needs. A drill never reads a real one."""

import re

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from surefoot.flow import values
from surefoot.flow.loading import LoadedFlow, with_connections

_OPENING_SECRET = re.compile(r"""\s*\{\{-?\s*secrets(?:\.|\[['"])(\w+)""")


def stand_ins(loaded: LoadedFlow) -> dict[str, str]:
    made = {name: f"stand-in-{_label(name)}" for name in loaded.graph.secret_names}
    for path, text in values.leaves(with_connections(loaded.document.data, loaded.borrowed)):
        if isinstance(text, str) and (use := _OPENING_SECRET.match(text)) and use[1] in made:
            made[use[1]] = _shaped(str(path[-1]), _label(use[1])) or made[use[1]]
    return made


def _label(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:50].strip("-") or "secret"


def _shaped(key: str, label: str) -> str | None:
    if key == "url" or key.endswith("_url"):
        return f"https://{label}.invalid"
    if key == "wallet":
        seed = values.digest(label).encode()
        return values.dump_text(list(seed + Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw()))
    return {"host": f"{label}.invalid", "port": "54321"}.get(key)

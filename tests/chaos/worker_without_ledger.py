"""The negative control: a worker that cannot see what an earlier attempt may have sent, as with retries alone."""

from surefoot.cli import main
from surefoot.store import claims, ledger

if __name__ == "__main__":
    ledger.get = lambda *_, **__: None
    ledger.claim = lambda *_, **__: True
    claims.in_flight = lambda *_, **__: []
    main(["worker"])

"""The negative control: a worker that cannot see what an earlier attempt may have sent, as with retries alone."""

from surefoot.cli import main
from surefoot.store import ledger
from surefoot.store.exports import claims

if __name__ == "__main__":
    ledger.get = lambda *_, **__: None
    ledger.claim = lambda *_, **__: True
    claims.in_flight = lambda *_, **__: []
    main(["worker"])

"""The negative control: a worker that cannot see what an earlier attempt may have sent, as with retries alone."""

from surefoot.store import ledger
from surefoot.store.exports import claims
from tests.chaos.programs.worker import work

if __name__ == "__main__":
    ledger.get = lambda *_, **__: None
    ledger.claim = lambda *_, **__: True
    claims.in_flight = lambda *_, **__: []
    work()

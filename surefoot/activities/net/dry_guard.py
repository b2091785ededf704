"""The last check before a write leaves. The runtime withholds a dry run's writes long before, so this finds bugs."""

from surefoot.flow.errors import Code, StepError
from surefoot.store.database import scratch_in_use


def require_real_run() -> None:
    if scratch_in_use.get():
        raise StepError(Code.INTERNAL_ERROR, "A write was stopped, since this is a dry run")

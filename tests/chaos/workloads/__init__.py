"""The work that is done while faults fall. Each module has one kind, with its audit."""

from tests.chaos.workloads.base import SAFEGUARDS
from tests.chaos.workloads.bursts import Burst
from tests.chaos.workloads.callbacks import Callback
from tests.chaos.workloads.cursors import Cursor
from tests.chaos.workloads.emails import Email
from tests.chaos.workloads.events import Events
from tests.chaos.workloads.exports import Batch, Export
from tests.chaos.workloads.inline import Inline, Loop, QueueingLoop
from tests.chaos.workloads.once import Once
from tests.chaos.workloads.rate_limits import RateLimited
from tests.chaos.workloads.remote_ids import RemoteIds
from tests.chaos.workloads.sql import Sql
from tests.chaos.workloads.subflows import Subflow
from tests.chaos.workloads.turns import Turns
from tests.chaos.workloads.undos import Undo
from tests.chaos.workloads.upgrade import Upgrade
from tests.chaos.workloads.webhooks import Webhook

_WITH_EACH_SAFEGUARD = (Export, Batch, Webhook, Inline)
_OTHERS = (
    Loop,
    QueueingLoop,
    Burst,
    RateLimited,
    RemoteIds,
    Cursor,
    Undo,
    Subflow,
    Callback,
    Turns,
    Sql,
    Email,
    Events,
    Once,
    Upgrade,
)


def workloads(*prefixes):
    """New ones: those whose names begin so, or else all."""
    made = [kind(safeguard) for kind in _WITH_EACH_SAFEGUARD for safeguard in SAFEGUARDS] + [kind() for kind in _OTHERS]
    return [one for one in made if one.name.startswith(prefixes or "")]

"""Every run fails after a charge, which must be refunded once."""

from tests.chaos.workloads.deliveries import Guarded


class Undo(Guarded):
    name = "undo"
    latency = 0.3
    ending, suffixes = "failed", ("/charge", "")
    text = """
        HOOK
        CONNECTION
        steps:
          charge: {KEY, POST, json: [{id: "SUBJECT/charge"}], undo: {VERIFY, POST, BODY}}
          ship: {type: http, connection: NAME, url: /refuse, RETRY}
        """

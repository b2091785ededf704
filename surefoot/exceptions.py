"""What Surefoot raises to its callers. A failed step is data instead: see `surefoot.flow.errors`."""

from collections.abc import Iterable
from dataclasses import dataclass


class SurefootError(Exception):
    """Base of every error whose message is meant for the user."""


class BadInputError(SurefootError):
    """A flow, input, plugin or setting is wrong. Nothing was started."""


class RefusedError(SurefootError):
    """The request is well formed, but the current state does not allow it."""


class NotFoundError(RefusedError):
    """No run, flow or secret has that name."""


class NameTakenError(RefusedError):
    """Something was to be added, and not replaced."""

    def __init__(self, kind: str, names: Iterable[str]) -> None:
        self.names = list(names)
        listed = ", ".join(self.names)
        super().__init__(
            f"There are already {kind}s {listed}" if self.names[1:] else f"There is already a {kind} {listed}"
        )


class UnauthorizedError(RefusedError):
    """A request came without a valid credential."""


class PausedError(RefusedError):
    """The flow is paused, so its trigger does not fire. The message is the reason."""


class UnavailableError(SurefootError):
    """The Temporal server or the database cannot be reached."""


class NoWorkerError(UnavailableError):
    """No worker has taken the run."""


class TransientError(Exception):
    """Raised by a plugin to ask for a retry. A write is not retried."""


@dataclass(frozen=True)
class Problem:
    """Something wrong or risky in a flow. `place` is `FILE:LINE`, or a key path when there is no file."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class FlowError(BadInputError):
    """A flow was refused, for the reasons in `problems`."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))

"""Gives a drilled run's approvals and callbacks their answers, at once."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from surefoot.drill.fixtures import Answer
from surefoot.flow.errors import Code, StepError
from surefoot.flow.times import format_time
from surefoot.store import waits
from surefoot.store.places import Place
from surefoot.store.waits import Verdict

_HINT = "Add it under `answers` in the fixtures file."


class Answers:
    def __init__(self, given: Mapping[str, Sequence[Answer]], missing: dict[str, None]) -> None:
        self._given, self._missing = given, missing
        self._uses: Counter[str] = Counter()

    def give(self, connection: Connection, step: str, place: Place) -> None:
        """An approval without a fixture is approved. The last answer of a list serves all later iterations."""
        wait = waits.lock_at(connection, place)
        if wait is None or wait.verdict or wait.is_expired:
            return
        if wait.type == "callback" and step not in self._given:
            self._missing[missing := f"{step}: the call that it waits for"] = None
            raise StepError(Code.CONFIG_ERROR, f"The drill has no fixture for {missing}", _HINT)
        answers = self._given.get(step, [Answer()])
        answer = answers[min(self._uses[step], len(answers) - 1)]
        self._uses[step] += 1
        if answer.outcome == "timeout":
            waits.update(connection, wait.id, is_expired=True)
            return
        waits.update(connection, wait.id, expires_at=time.time() + 60)  # real time must not use up a short `timeout`
        if wait.type == "callback":
            call = {"body": answer.body, "headers": answer.headers, "query": answer.query}
            waits.answer(connection, wait, Verdict.CALLED, call)
        else:
            decision = {"by": answer.by, "comment": answer.comment, "at": format_time(time.time())}
            waits.answer(connection, wait, Verdict(answer.outcome or Verdict.APPROVED), decision)

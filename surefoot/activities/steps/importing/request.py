"""Imports the reply to a request. Each page is an attempt of its own, and one more ends the import."""

import time
from collections.abc import AsyncGenerator

from sqlalchemy import Connection

from surefoot.activities.net.http.link_header import next_link
from surefoot.activities.runtime.context import StepContext, encode
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps.http.operation import HttpOperation
from surefoot.activities.steps.http.pages import PageOperation, Received, failed_page
from surefoot.activities.steps.importing.intake import Intake, Slice, import_id, output_of
from surefoot.activities.steps.importing.streamed import StreamedImport
from surefoot.flow import values
from surefoot.flow.body_paths import find_in_body
from surefoot.flow.errors import Code, StepError
from surefoot.flow.list_ends import doubt_about_end
from surefoot.flow.page_rule import Decision, status_ends_list
from surefoot.flow.steps import ImportStep
from surefoot.flow.values import Json
from surefoot.protocol import AFTER_PAGES, PagesEnd, StepResult
from surefoot.store import attempts, import_progress, steps


def prepare(context: StepContext[ImportStep]) -> Operation:
    if not context.step.has_pages:
        return ReplyImport(context)
    return PagesEnding(context) if context.call.page == AFTER_PAGES else PageImport(context)


class ReplyImport(StreamedImport):
    """A request without `paginate`."""

    record_word = "item"

    def __init__(self, context: StepContext[ImportStep]) -> None:
        super().__init__(context)
        assert context.step.request
        self._request = context.step.request
        self._call = HttpOperation(context.part(self._request))

    def describe(self) -> str | None:
        return self._call.describe()

    def contents(self) -> str:
        return self._call.contents()

    async def slices(self, deadline: float) -> AsyncGenerator[list[Json], None]:
        call = self._call
        call.attempts = self.attempts
        try:
            async with call.slot():
                reply = await call.send(time.time() + call.timeout)
        finally:
            self.status_code = call.status_code
        yield self._items(reply)
        linked = "The reply links to a next page. Add `paginate: {link_header: true}`"
        reason = linked if self._has_next(reply) else doubt_about_end(reply["body"])
        await self._context.database.write(self._intake.add_in, Slice(), pages=1, reason=reason)

    def _items(self, reply: Json) -> list[Json]:
        path = self._request.items
        hint = "Set `request.items` to the path of the list. For a file, use an `http` step and `content`."
        try:
            items = find_in_body(reply["body"], path) if path else reply["body"]
        except LookupError:
            raise StepError(Code.PARSE_ERROR, f"The reply has nothing at `{path}`", hint, output=reply) from None
        if reply["statusCode"] == 204 or (path and items is None):
            return []
        if not isinstance(items, list):
            message = f"{f'`{path}`' if path else 'The body'} of the reply is {values.kind_of(items)}, not a list"
            raise StepError(Code.PARSE_ERROR, message, hint, output=reply)
        return items

    def _has_next(self, reply: Json) -> bool:
        try:
            return next_link(reply["headers"].get("link", ""), self._call.url) is not None
        except ValueError:
            return False


class PageImport(PageOperation):
    """A page's last slice is merged in the transaction that stores the page."""

    def __init__(self, context: StepContext[ImportStep]) -> None:
        assert context.step.request
        self._intake, self._last = Intake(context), Slice()
        super().__init__(context.part(context.step.request))

    async def send(self, deadline: float) -> Json:
        if received := await super().send(deadline):
            rows = ((f"page {self._number}, item {number}", one) for number, one in enumerate(received.items, 1))
            *first, self._last = await self._intake.check(rows)
            await self._intake.add(first)
        return received

    def _keep(self, connection: Connection, received: Received, decision: Decision) -> bytes:
        intake = self._intake
        intake.add_in(connection, self._last, pages=self._number - (not decision.is_added), reason=decision.reason)
        if not (decision.goes_on or decision.reason) and (reason := self._doubt(received, decision.tally.total)):
            intake.add_in(connection, Slice(), reason=reason)
        return b""

    def _doubt(self, last: Received, total: int | None) -> str | None:
        """An import asks more of a list's end than a plain read does, as its cursor and its deletions rest on it."""
        if total and (seen := self._intake.progress.seen) < total:  # a repeated record may have displaced another
            return f"The API counts {total} items, and gave {seen} different ones"
        if last.status == 204 or status_ends_list(self._paginate, self._number, last.status):
            return None
        return doubt_about_end(last.body, self._paginate, self._number)


class PagesEnding(StreamedImport):
    """What follows the last page may take long, so it has an activity with heartbeats."""

    async def send(self, deadline: float) -> None:
        await self._intake.complete()

    def save(self, connection: Connection, output: None, in_attempt: int) -> tuple[StepResult, bytes]:
        """It made no request, so reports leave this attempt out."""
        saved = super().save(connection, output, in_attempt)
        steps.overrule(connection, self._context.place, attempts=in_attempt - 1)
        attempts.forget(connection, self._context.place, AFTER_PAGES, len(self.attempts()))
        return saved


def end_failed_pages(connection: Connection, services: Services, end: PagesEnd) -> bool:
    """Returns whether the import goes on to its end, as a partial one. If not, its output says how far it came."""
    context: StepContext[ImportStep] = StepContext(services, connection, end.call)
    progress, request = import_progress.get(connection, import_id(context)), context.step.request
    if not (progress and progress.pages):
        return False
    assert request
    assert end.failure
    reason, is_ignored = failed_page(connection, context.part(request), progress.pages + 1, end.failure)
    import_progress.update(connection, progress.id, reason=reason)
    if not is_ignored:
        progress = import_progress.get(connection, progress.id) or progress
        steps.update(connection, context.place, output=encode(output_of(connection, context.step, progress)))
    return is_ignored

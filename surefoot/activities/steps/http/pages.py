"""Pagination: reading one page, and joining them all."""

from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from surefoot.activities.net.http.exchange import holds_secret
from surefoot.activities.net.http.reply import Reply, read_output
from surefoot.activities.net.http.request import parse_url
from surefoot.activities.net.transport import origin_of
from surefoot.activities.runtime.context import StepContext, encode, require_storable
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps.http.operation import HttpOperation
from surefoot.activities.steps.http.page_replies import PageReply, items_digest
from surefoot.activities.steps.http.page_requests import Cursor, PageRequests, cursor_digest
from surefoot.flow import values
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.page_rule import Decision, Page, Tally, after_page, status_ends_list
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import HttpStep
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.protocol import PagesEnd, StepResult
from surefoot.store import attempts, pages, secrets, steps, warnings

_SEALED = "sealed:"
_LOST_REPLY_STATUSES = (None, 502, 504)


@dataclass(frozen=True)
class Received:
    status: int
    items: list[Json] = field(default_factory=list)
    digest: str | None = None  # of the items, if there are any
    total: int | None = None
    next: Cursor | None = None
    body: Json = None


class PageOperation(HttpOperation):
    lists_attempts = False

    def __init__(self, context: StepContext[HttpStep]) -> None:
        super().__init__(context)
        assert context.step.paginate
        self._paginate, self._number = context.step.paginate, context.call.page
        self._requests = PageRequests(self._paginate, self._outgoing)
        self._stored = pages.get(context.connection, context.place, self._number)
        self._previous = pages.get(context.connection, context.place, self._number - 1)
        assert self._previous or self._number == 1
        self._cursor = self._unseal(self._previous.next) if self._previous else self._requests.first()
        self._outgoing = self._requests.request(self._cursor)
        is_elsewhere = origin_of(self._outgoing.url) != origin_of(self._requests.written.url)
        if is_elsewhere and holds_secret(context, self._outgoing):
            message = "The next page is on another origin, and the request's body holds a secret"
            raise StepError(Code.CONFIG_ERROR, message)

    def _unseal(self, stored: Cursor) -> Cursor:
        """For a read that began under schema 0004, which hid the secrets in a link in ways of its own."""
        if not isinstance(stored, str):
            return stored
        link = secrets.decrypt(stored.removeprefix(_SEALED)) if stored.startswith(_SEALED) else stored
        if link is None:
            hint = "Give every worker the same SUREFOOT_ENCRYPTION_KEY."
            raise StepError(Code.CREDENTIAL_ERROR, "The next page's link was stored with another encryption key", hint)
        return self._context.mask.reveal(link)

    async def send(self, deadline: float) -> Json:
        """A worker can stop just after it has stored a page. Asking again would move a scroll on."""
        return None if self._stored else await super().send(deadline)

    def _output_of(self, reply: Reply) -> Received:
        if status_ends_list(self._paginate, self._number, status := reply.response.status_code):
            refusal = self._error_in(reply, read_output(reply))
            if not (refusal and refusal.is_rate_limit):  # which may come with any status
                return Received(status)
        output = super()._output_of(reply)
        response = output | {"retries": self.attempts()}
        page = PageReply(
            self._paginate, self._number, response, lambda text: self._context.evaluate(text, response=response)
        )
        try:
            items = page.items()
            following = self._next_cursor(reply, page, len(items))
            digest = items_digest(items) if items else None
            return Received(status, items, digest, page.total(), following, output["body"])
        except StepError as error:
            raise replace(error, output=output) from None

    def _next_cursor(self, reply: Reply, page: PageReply, items: int) -> Cursor | None:
        if self._paginate.is_numbered:
            return self._requests.after_number(self._cursor, items)
        if self._paginate.link_header:
            return None if (link := page.link(str(reply.url))) is None else str(parse_url(link, reply.url))
        return None if (token := page.token()) is None else self._requests.for_token(token, reply.url)

    def save(self, connection: Connection, output: Received | None, in_attempt: int) -> tuple[StepResult, bytes]:
        if output is None:
            assert self._stored
            return StepResult(has_next_page=self._stored.next is not None), b""
        previous = self._previous
        if previous and previous.tally is None:
            self._digest_earlier_pages(connection)
        before = pages.tally_of(previous) if previous else Tally()
        decision = after_page(self._paginate, before, self._compare(connection, output))
        items = self._keep(connection, output, decision)
        require_storable(size := (previous.bytes_so_far if previous else 0) + len(items))
        pages.save(
            connection,
            self._context.place,
            self._number,
            decision.tally,
            address=cursor_digest(self._cursor),
            next=output.next if decision.goes_on else None,
            reason=decision.reason,
            bytes_so_far=size,
            items=items,
            items_digest=output.digest,
        )
        return StepResult(has_next_page=decision.goes_on), items

    def _keep(self, connection: Connection, received: Received, decision: Decision) -> bytes:
        """Returns what is stored with the page."""
        return encode(received.items) if decision.is_added else b""

    def _compare(self, connection: Connection, received: Received) -> Page:
        """Says how the page relates to those before it."""
        place, address, read_as = self._context.place, cursor_digest(self._cursor), None
        if received.next is not None:
            following = cursor_digest(received.next)
            read_as = self._number if following == address else pages.find(connection, place, "address", following)
        return Page(
            number=self._number,
            status=received.status,
            items=len(received.items),
            total=received.total,
            has_next=received.next is not None,
            same_items_as=pages.find(connection, place, "items_digest", received.digest) if received.digest else None,
            next_was_read_as=read_as,
            repeats_request=self._previous is not None and self._previous.address == address,
            lost_a_reply=any(attempt["statusCode"] in _LOST_REPLY_STATUSES for attempt in self.attempts()[:-1]),
        )

    def _digest_earlier_pages(self, connection: Connection) -> None:
        """For a read that began before schema 0009. The migration has no key with which to open sealed items."""
        for items, _, number in pages.get_all(connection, self._context.place):
            pages.set_items_digest(connection, self._context.place, number, items_digest(values.load(items)))


def failed_page(
    connection: Connection, context: StepContext[HttpStep], number: int, failure: Failure
) -> tuple[str, bool]:
    """Returns why the list is partial, and whether `ignore_errors` lets the step succeed."""
    assert context.step.paginate
    tried = attempts.of_page(connection, context.place, number)
    is_ignored = context.step.paginate.ignore_errors and bool(tried) and (tried[-1].status_code or 0) >= 500
    return f"Page {number} failed: {failure.message}", is_ignored


def end_pages(connection: Connection, services: Services, end: PagesEnd) -> bool:
    """Joins the pages into the step's output. Returns whether the step has succeeded."""
    context: StepContext[HttpStep] = StepContext(services, connection, end.call)
    read = pages.get_all(connection, context.place)
    if not read:  # the first page failed, or the pages are joined already
        row = steps.get(connection, context.place)
        return end.error is None or (row is not None and row.status == StepStatus.SUCCEEDED)
    reason, succeeded = read[-1].reason, end.error is None
    if end.failure:
        reason, succeeded = failed_page(connection, context, len(read) + 1, end.failure)
    # Views, since a slice of bytes would be one more copy of the whole list.
    parts = [part for page in read if len(page[0]) > len(b"[]") for part in (b",", memoryview(page[0])[1:-1])]
    rest = values.dump({"pages": sum(bool(page[0]) for page in read), "partial": reason is not None, "reason": reason})
    status = StepStatus.SUCCEEDED if succeeded else StepStatus.RUNNING
    output = b"".join([b'{"items":[', *parts[1:], b"],", rest[1:]])
    del read, parts
    steps.update(connection, context.place, status=status, error=None, output=output)
    if succeeded and reason:
        warnings.add(connection, context.place, [(WarningCode.PARTIAL, f"The list is not complete. {reason}")])
    pages.delete_all(connection, context.place)
    return succeeded

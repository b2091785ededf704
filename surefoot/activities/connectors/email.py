"""The `email` step."""

import html
from collections.abc import Callable

from surefoot.activities.connectors.files.remote import origin_of_server, server_of
from surefoot.activities.net.caller import ServerCaller
from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.net.mail.message import Email
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.flow import limits, mailboxes
from surefoot.flow.errors import Code, StepError, format_count
from surefoot.flow.fields import is_one_expression
from surefoot.flow.files import File
from surefoot.flow.mailboxes import Mailbox
from surefoot.flow.steps.connection import SMTP_KEYS, SMTP_PORTS, Connection
from surefoot.flow.steps.email import EmailStep, as_list
from surefoot.flow.values import Json, digest, dump_text, kind_of
from surefoot.flow.warnings import WarningCode

_ADDRESS_HINT = "A value is one address. To send to several, give a list, for example with `| split(',')`."
_FILE_HINT = "A file comes from `download`, from a reply that is kept as a file, or from a webhook's upload."


class EmailOperation(Operation):
    def __init__(self, context: StepContext[EmailStep]) -> None:
        super().__init__(context)
        step = context.step
        self.timeout, self._name = step.timeout, step.connection
        self._connection = context.loaded.flow.connections[step.connection]
        self._server = mail_server_of(context, self._connection)
        self._email = _email(context)

    def limiter(self, default: Connection | None = None) -> Limiter:
        return self._context.limiter(self._name, origin_of_server(self._server), self._connection)

    def describe(self) -> str:
        return f"EMAIL smtp://{self._server} to {format_count(len(self._email.recipients), 'recipient')}"

    def contents(self) -> str:
        return dump_text(self._email.to_json())

    def preview(self) -> Preview:
        return Preview("EMAIL", f"smtp://{self._server}", self._email.to_json())

    async def send(self, deadline: float) -> Json:
        context, email = self._context, self._email
        contents = [b"".join([chunk async for chunk in context.files.read(file)]) for file in email.attachments]
        receipt = await context.services.mailer.send(self._server, email, contents, deadline)
        if refused := receipt.refused:
            (address, reply), count = next(iter(refused.items())), format_count(len(email.recipients), "recipient")
            message = f"{len(refused):,} of {count} did not get the email. The server refused {address}: {reply}"
            context.warn(WarningCode.RECIPIENTS_REFUSED, context.excerpt(message))
        accepted = [address for address in email.recipients if address not in refused]
        return {"messageId": email.id, "accepted": accepted, "refused": refused, "reply": receipt.reply}


def mail_server_of(context: ServerCaller, connection: Connection) -> FileServer:
    tls = connection.tls if isinstance(connection.tls, str) else "starttls"
    server = server_of(context, connection.model_copy(update={"tls": tls}), SMTP_KEYS, SMTP_PORTS[tls])
    context.mask.learn(server.settings["password"])
    return server


def _email(context: StepContext[EmailStep]) -> Email:
    step = context.step
    if len(senders := _mailboxes(context, "from", step.sender)) != 1:
        raise StepError(Code.EXPRESSION_ERROR, f"`from` must be one address, and has {len(senders)}")
    email = Email(
        id=f"<{digest('email', context.key)}@{senders[0].address.rpartition('@')[2]}>",
        date=context.now,
        sender=senders[0],
        to=_mailboxes(context, "to", step.to),
        cc=_mailboxes(context, "cc", step.cc),
        bcc=_mailboxes(context, "bcc", step.bcc),
        subject=mailboxes.one_line(_text(context, "subject", step.subject)),
        text=None if step.text is None else _text(context, "text", step.text),
        html=None if step.html is None else _text(context, "html", step.html, html.escape),
        attachments=_attachments(context),
    )
    _require_sendable(email)
    return email


def _require_sendable(email: Email) -> None:
    if not (count := len(email.recipients)):
        raise StepError(Code.EXPRESSION_ERROR, "The email has no recipient", "To skip it then, give the step a `when`.")
    if count > limits.EMAIL_RECIPIENTS:
        message = f"The email has {count:,} recipients, and the limit is {limits.EMAIL_RECIPIENTS:,}"
        raise StepError(Code.TOO_LARGE, message, "Send one email for each, in a `loop`.")
    try:
        size = len(dump_text(email.to_json()).encode()) + sum(file.size for file in email.attachments)
    except UnicodeError:
        raise StepError(Code.EXPRESSION_ERROR, "The email holds text that is not valid Unicode") from None
    if size > limits.EMAIL_BYTES:
        message = f"The email is larger than the limit of {limits.EMAIL_BYTES // limits.MB} MB"
        raise StepError(Code.TOO_LARGE, message, "Upload the file somewhere, and send a link to it.")


def _mailboxes(context: StepContext[EmailStep], key: str, field: Json) -> list[Mailbox]:
    found = []
    for one in as_list(field):
        pieces = context.pieces(one)
        try:
            found += mailboxes.of_value(pieces[0].value) if is_one_expression(one) else mailboxes.of_text(pieces)
        except ValueError as error:
            raise StepError(Code.EXPRESSION_ERROR, f"`{key}` cannot be used: {error}", _ADDRESS_HINT) from None
    return found


def _text(context: StepContext[EmailStep], key: str, field: str, escape: Callable[[str], str] = str) -> str:
    pieces = context.pieces(field)
    context.files.refuse_as_text([piece.value for piece in pieces], f"`{key}`", "List it under `attachments`.")
    return "".join(piece.value if piece.literal else escape(piece.text()) for piece in pieces)


def _attachments(context: StepContext[EmailStep]) -> list[File]:
    found = []
    for value in (one for field in as_list(context.step.attachments) for one in as_list(context.evaluate(field))):
        if (file := context.files.find(value)) is None:
            message = f"`attachments` has {kind_of(value)}, which is not one of this run's files"
            raise StepError(Code.EXPRESSION_ERROR, message, _FILE_HINT)
        found.append(file)
    return found

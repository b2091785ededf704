"""The `email` step."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from surefoot.flow import mailboxes
from surefoot.flow.expressions import Piece, has_expression
from surefoot.flow.fields import Identifier, PositiveDuration, Structure, Text, is_one_expression, refusal
from surefoot.flow.plan import Effect
from surefoot.flow.steps.base import EffectStep
from surefoot.flow.values import Json, kind_of


def as_list(field: Json) -> list[Json]:
    return [] if field is None else field if isinstance(field, list) else [field]


def _addresses(field: Json) -> Json:
    for one in as_list(field):
        if not isinstance(one, str):
            raise ValueError(f"must be an address or a list of addresses, not {kind_of(one)}")
        if not has_expression(one):
            mailboxes.of_text([Piece(one, True, False)])
    return field


def _files(field: Json) -> Json:
    if not all(map(is_one_expression, as_list(field))):
        raise ValueError('must be files, each given by one expression such as "{{ steps.report.output.body }}"')
    return field


_TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"]})
_Addresses: TypeAlias = Annotated[Structure, AfterValidator(_addresses), _TEXT_OR_LIST]


class EmailStep(EffectStep):
    """Sends an email. The output has `messageId`, `accepted`, `refused` and `reply`."""

    usual_effect = Effect.WRITE
    connection_type = "smtp"
    sent_keys = ("sender", "to", "cc", "bcc", "subject", "text", "html", "attachments")

    type: Literal["email"] = "email"
    connection: Identifier
    """The name of a connection of `type: smtp`."""
    sender: Annotated[Text, AfterValidator(_addresses)] = Field(alias="from")
    """An address, or `Name <address>`."""
    to: _Addresses = None
    """An address or a list of them. An expression may give either."""
    cc: _Addresses = None
    """These get a copy, and everyone sees that they do."""
    bcc: _Addresses = None
    """These get the message, and appear nowhere in it."""
    subject: Text = ""
    """The subject line."""
    text: Text | None = None
    """The message as plain text."""
    html: Text | None = None
    """The values of its expressions are escaped."""
    attachments: Annotated[Any, AfterValidator(_files), _TEXT_OR_LIST] = None
    """Files, each given by an expression. One expression may give a list."""
    timeout: PositiveDuration = 60.0
    """The time limit for sending it."""

    @model_validator(mode="after")
    def _require_a_message_to_send(self) -> Self:
        if not (self.to or self.cc or self.bcc):
            raise ValueError("the key `to` is required, unless there is a `cc` or a `bcc`")
        if not (self.subject or self.text or self.html or self.attachments):
            raise ValueError("an email needs a `subject`, `text`, `html` or `attachments`")
        if not self.is_write:
            raise refusal("sending an email is not a read", "effect")
        return self

"""An email with its expressions evaluated, and its bytes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from email import policy
from email.header import Header
from email.message import EmailMessage, MIMEPart
from email.utils import formatdate, quote
from urllib.parse import quote as percent_encode

from surefoot.flow import mailboxes
from surefoot.flow.files import UNKNOWN_TYPE, File
from surefoot.flow.mailboxes import Mailbox
from surefoot.flow.values import Json

# Headers that hold values are encoded here and set raw. The package's parser would decode a value that looks like
# an encoded word, line breaks included.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none", utf8=True)
_PLAIN = re.compile(r"(?!.*=\?)[ -~]{0,400}")  # short enough for a line, even with each character escaped
_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII)
_CHARSET = re.compile(r';\s*charset="?([\w.:-]+)', re.ASCII)


@dataclass(frozen=True, repr=False)
class Email:
    id: str
    date: float
    sender: Mailbox
    to: Sequence[Mailbox]
    cc: Sequence[Mailbox]
    bcc: Sequence[Mailbox]
    subject: str
    text: str | None
    html: str | None
    attachments: Sequence[File]

    @property
    def recipients(self) -> list[str]:
        return mailboxes.addresses([*self.to, *self.cc, *self.bcc])

    @property
    def needs_utf8(self) -> bool:
        """The part of an address before its @ has no ASCII form."""
        return not all(address.isascii() for address in (self.sender.address, *self.recipients))

    def to_json(self) -> dict[str, Json]:
        """As dry runs and drills show it."""
        shown: dict[str, Json] = {"from": str(self.sender)}
        shown |= {key: list(map(str, getattr(self, key))) for key in ("to", "cc", "bcc")}
        shown |= {"subject": self.subject, "text": self.text, "html": self.html}
        shown["attachments"] = [{"name": file.name, "size": file.size} for file in self.attachments]
        return {key: value for key, value in shown.items() if value}

    def to_bytes(self, contents: Sequence[bytes]) -> bytes:
        """`contents` are those of the attachments."""
        message = EmailMessage(_POLICY)
        for name, boxes in {"From": [self.sender], "To": self.to, "Cc": self.cc}.items():
            if boxes:
                message.set_raw(name, ",\n ".join(map(_mailbox, boxes)))
        message.set_raw("Subject", self.subject if _PLAIN.fullmatch(self.subject) else _encoded(self.subject))
        message.set_raw("Date", formatdate(self.date))
        message.set_raw("Message-ID", self.id)
        message.set_raw("Auto-Submitted", "auto-generated")  # so that nobody's out-of-office reply answers it
        if self.text is None and self.html is not None:
            message.set_content(self.html, "html")
        else:
            message.set_content(self.text or "")
            if self.html is not None:
                message.add_alternative(self.html, "html")
        if self.attachments:
            message.make_mixed()
        for file, content in zip(self.attachments, contents, strict=True):
            message.attach(_attachment(file, content))  # type: ignore[arg-type]
        return message.as_bytes()


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Subject").encode()


def _mailbox(box: Mailbox) -> str:
    if not box.name:
        return box.address
    if not _PLAIN.fullmatch(box.name):
        return f"{_encoded(box.name)} <{box.address}>"
    name = box.name if re.fullmatch(r"\w+( \w+)*", box.name) else f'"{quote(box.name)}"'
    return f"{name} <{box.address}>"


def _attachment(file: File, content: bytes) -> MIMEPart:
    part, given = MIMEPart(_POLICY), file.content_type.lower()
    kind = _TYPE.match(given) or _TYPE.match(UNKNOWN_TYPE)
    assert kind
    charset = _CHARSET.search(given)
    part.set_content(content, *kind.groups(), params={"charset": charset[1]} if charset else None)
    is_plain = _PLAIN.fullmatch(file.name)
    name = f'filename="{quote(file.name)}"' if is_plain else f"filename*=utf-8''{percent_encode(file.name, safe='')}"
    part.set_raw("Content-Disposition", f"attachment; {name}")
    return part

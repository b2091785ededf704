"""The `email` step, against aiosmtpd."""

import pytest

from surefoot.activities.net.mail.message import Email
from surefoot.exceptions import FlowError
from surefoot.flow.files import File
from surefoot.flow.loading import load_flow
from surefoot.flow.mailboxes import Mailbox
from surefoot.flow.steps import BUILT_IN
from tests.support.flows import flow_data
from tests.support.mail import HANG_UP, PASSWORD, SILENCE, MailServer, parse
from tests.support.tls import ca_pem

A, B = "a@x.test", "b@x.test"
AWKWARD = ["Zoë 東京 " * 30 + "end", 'Doe, "Jo" <e@y.test>', "=?utf-8?q?a=0D=0ABcc:_e@y.test?=", "long, " * 200 + "end"]


def flow(port=25, connection=None, **keys):
    smtp = {"type": "smtp", "host": "127.0.0.1", "port": port, "tls": "none"} | (connection or {})
    step = {"type": "email", "connection": "mail", "from": "shop@x.test", "to": [A, B], "subject": "Hi", "text": "Hi"}
    steps = {"send": step | {"retry": {"initial_interval": "10ms"}} | keys}
    smtp = {key: value for key, value in smtp.items() if value is not None}
    return {"name": "test", "inputs": {"v": {"default": ""}}, "connections": {"mail": smtp}, "steps": steps}


@pytest.fixture
async def mail():
    async with MailServer().serve() as server:
        yield server


@pytest.mark.parametrize("text", AWKWARD)
def test_any_text_is_read_back_from_its_header(text):
    box, file = Mailbox(text, A), File("", text[:80].strip(), "message/rfc822", 1, "")
    email = Email("<1@x.test>", 0, box, [box], [], [], text, "", None, [file])
    data = email.to_bytes([b"\0"])
    message = parse(data)
    assert data.isascii()
    assert max(map(len, data.splitlines())) <= 998
    assert message["Subject"] == text
    assert [one.addr_spec for one in message["To"].addresses] == [A]
    assert "Bcc" not in message
    assert [part.get_content() for part in message.iter_attachments()] == [b"\0"]


async def test_a_whole_message_arrives_with_its_values_as_text(client, mail, api):
    api.script("/report", {"total": 1})
    data = flow(
        mail.port,
        to="{{ input.v }} <a@x.test>",
        cc="{{ ['zoë@bücher.test'] }}",
        bcc=B,
        subject="For {{ input.v }}",
        text="{{ input.v }}\n.\n",
        html="<b>{{ input.v }}</b>",
        attachments=["{{ steps.get.output.body }}"],
    )
    data["steps"] = {"get": {"type": "http", "url": f"{api.url}/report", "parse": "file"}} | data["steps"]
    report = await client.run(data, {"v": "<Jo>, &\nBcc: e@y.test"})
    (message,) = mail.messages
    assert mail.taken[0].rcpt_tos == [A, "zoë@xn--bcher-kva.test", B]
    assert B.encode() not in mail.taken[0].content
    assert message["Subject"] == "For <Jo>, & Bcc: e@y.test"
    assert message.get_body(["plain"]).get_content().splitlines() == ["<Jo>, &", "Bcc: e@y.test", "."]
    assert message.get_body(["html"]).get_content().startswith("<b>&lt;Jo&gt;, &amp;")
    assert [part.get_filename() for part in message.iter_attachments()] == ["report"]
    assert report.steps["send"].output["messageId"] == message["Message-ID"]


@pytest.mark.parametrize(
    ("script", "copies", "attempts", "ending"),
    [
        ({"message": ["451 later"]}, [[A, B]], 2, []),
        ({B: ["450 greylisted"]}, [[A, B]], 2, []),
        ({"DATA": [HANG_UP]}, [[A, B]], 2, []),
        ({"QUIT": [HANG_UP]}, [[A, B]], 1, []),
        ({B: ["550 no such user"]}, [[A]], 1, ["RECIPIENTS_REFUSED"]),
        ({A: ["550 no"], B: ["550 no"]}, [], 1, ["SMTP_ERROR", "not_applied"]),
        ({"message": ["554 spam"]}, [], 1, ["SMTP_ERROR", "not_applied"]),
        ({"message": [HANG_UP]}, [], 1, ["OUTCOME_UNKNOWN", "unknown"]),
        ({"message": ["what?"]}, [], 1, ["OUTCOME_UNKNOWN", "unknown"]),
    ],
)
async def test_a_message_goes_again_only_if_nobody_has_it(client, mail, script, copies, attempts, ending):
    mail.script = script
    report = await client.run(flow(mail.port))
    error = report.error
    assert ([error["errorCode"], error["outcome"]] if error else [one.code for one in report.warnings]) == ending
    assert [envelope.rcpt_tos for envelope in mail.taken] == copies
    assert report.steps["send"].attempts == attempts
    assert len({message["Message-ID"] for message in mail.offered}) <= 1


async def test_a_server_that_falls_silent_after_the_message_leaves_it_unknown(client, mail):
    mail.script = {"message": [SILENCE]}
    report = await client.run(flow(mail.port, timeout="500ms", retry={"max_attempts": 1}))
    assert report.error["outcome"] == ("unknown" if mail.offered else "not_applied")


@pytest.mark.parametrize(
    ("offered", "connection", "problem"),
    [
        ("starttls", {"tls": None}, None),
        ("implicit", {"tls": "implicit"}, None),
        ("starttls", {"tls": None, "password": "wrong-pa55word"}, "refused the login: 535"),
        ("none", {"tls": None}, "does not offer STARTTLS"),
        ("starttls", {"tls": None, "certificate": None}, "is not trusted"),
        ("implicit", {"tls": "implicit", "certificate": None}, "is not trusted"),
    ],
)
@pytest.mark.tls
async def test_a_login_goes_only_to_a_server_that_is_trusted(client, offered, connection, problem):
    login = {"username": "shop", "password": PASSWORD, "certificate": ca_pem()}
    async with MailServer().serve(offered) as mail:
        report = await client.run(flow(mail.port, login | connection))
    assert problem in report.error["message"] if problem else report.error is None
    assert len(mail.taken) == (problem is None)
    assert bool(mail.logins) == (problem is None or "login" in problem)
    assert "pa55word" not in str(await client.logs(report.run_id))


async def test_a_host_from_data_must_pass_the_address_guard(client):
    async with MailServer().serve(host="127.0.0.2") as mail:
        report = await client.run(flow(mail.port, {"host": "{{ input.v }}"}), {"v": "127.0.0.2"})
    assert report.error["errorCode"] == "ADDRESS_BLOCKED"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"to": "{{ input.v }}"}, "is not one email address"),
        ({"to": "{{ [] }}"}, "no recipient"),
        ({"attachments": "{{ input.v }}"}, "not one of this run's files"),
    ],
)
async def test_bad_data_sends_nothing(client, mail, keys, problem):
    report = await client.run(flow(mail.port, **keys), {"v": f"{A}\r\nRCPT TO:<{B}>"})
    assert problem in report.error["message"]
    assert mail.offered == []


async def test_a_dry_run_shows_the_message(client, mail):
    report = await client.run(flow(mail.port), dry_run=True)
    assert [(one.method, one.body["to"]) for one in report.would_send] == [("EMAIL", [A, B])]
    assert mail.offered == []


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (flow(connection={"tls": "ssl"}), "starttls, implicit or none"),
        (flow(connection={"tls": {"ca": "{{ secrets.CA }}"}}), "goes in `certificate`"),
        (flow(connection={"password": "x"}), "both `username` and `password`"),
        (flow(connection={"type": "ftp", "tls": None}), "this needs SMTP"),
        (flow(to="ann"), "not one email address"),
        (flow(attachments=["report.pdf"]), "must be files"),
        (flow_data("connections: {a: {tls: none}}\nsteps: {a: {type: set, value: 1}}"), "must be a mapping"),
    ],
)
def test_a_mistake_is_found_when_the_flow_is_checked(data, problem):
    with pytest.raises(FlowError, match=problem):
        load_flow(data, BUILT_IN)

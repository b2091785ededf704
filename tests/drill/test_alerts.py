from tests.support.mail import MailServer

FLOW = """
    connections: {mail: {type: smtp, host: 127.0.0.1, port: PORT, tls: none}}
    steps:
      tell: {type: email, connection: mail, from: a@x.test, to: [b@x.test, c@x.test], subject: SUBJECT}
    """


async def test_an_alert_flow_is_drilled_with_an_example_event(drill):
    flow = FLOW.replace("PORT", "'{{ secrets.PORT }}'").replace("SUBJECT", "'{{ trigger.event }} {{ trigger.count }}'")
    calls = [{"step": "tell", "sent": {"subject": "run_failed 12"}, "reply": "drop"}]
    async with drill(f"{flow}trigger: {{events: run_failed}}", calls, trigger={"count": 12}) as drilled:
        played = await drilled.play()
    assert played.report.error["outcome"] == "unknown"
    assert played.requests == {"tell": 1}


async def test_a_recorded_email_plays_without_the_server(record):
    async with MailServer().serve() as mail:
        mail.script = {"c@x.test": ["550 no"]}
        _, drill = await record(FLOW.replace("PORT", str(mail.port)))
    async with drill:
        played = await drill.play()
    assert played.report.steps["tell"].output["refused"] == {"c@x.test": "550 no"}

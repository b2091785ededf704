"""The checkout example and its alert, against localstripe and aiosmtpd."""

from pathlib import Path

import pytest

from surefoot.flow.document import read_document
from tests.support.mail import PASSWORD, MailServer
from tests.support.tls import ca_pem
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"
CARD = {"card[number]": "4242424242424242", "card[exp_month]": 12, "card[exp_year]": 2040, "card[cvc]": "123"}


@pytest.fixture
async def checkout(client, api, stripe, monkeypatch):
    monkeypatch.setenv("SUREFOOT_VAR_STRIPE", stripe.url)
    monkeypatch.setenv("SUREFOOT_VAR_WAREHOUSE", api.url)
    await client.secrets.set("STRIPE_KEY", stripe.key)
    await client.secrets.set("SLACK_URL", f"{api.url}/slack")
    api.script("/slack", lambda request: "ok")
    customer = await stripe.create("customers", source=(await stripe.create("tokens", **CARD))["id"])
    order = {"order_id": "A-17", "customer": customer["id"]}
    return lambda cents: client.start(EXAMPLES / "checkout.yaml", order | {"cents": cents})


async def refunded(stripe):
    return [charge["amount_refunded"] for charge in await stripe.list("charges")]


async def test_a_large_order_ships_once_it_is_approved(client, api, stripe, checkout):
    run = await checkout(64_000)
    await until(lambda: api.hits("/slack"))
    assert api.hits("/shipments") == 0
    await client.waits.approve(run, "review")
    assert (await client.wait(run)).status == "completed"
    assert api.hits("/shipments") == 1
    assert await refunded(stripe) == [0]


async def test_an_order_that_cannot_ship_is_refunded_and_the_team_is_told(client, api, stripe, checkout):
    api.script("/shipments", 409, 201)
    await client.secrets.set("SMTP_PASSWORD", PASSWORD)
    async with MailServer().serve("starttls") as mail:
        alert = read_document(EXAMPLES / "checkout-alert.yaml").data
        alert["vars"] = {"mail_host": "127.0.0.1", "mail_port": mail.port}
        alert["connections"]["mail"]["certificate"] = ca_pem()
        await client.flows.deploy(alert)
        failed = await client.wait(await checkout(1_900))
        await until(lambda: mail.messages)
    assert await refunded(stripe) == [1_900]
    assert [message["subject"] for message in mail.messages] == ["Checkout failed: HTTP_ERROR"]

    resumed = await client.wait(await client.resume(failed.run_id))
    assert sorted(await refunded(stripe)) == [0, 1_900]
    assert api.received("/shipments")[-1].json["charge"] == resumed.output["charge"]
    assert resumed.output["charge"] != failed.steps["charge"].output["body"]["id"]

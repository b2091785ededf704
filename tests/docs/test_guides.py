"""The tutorial and the how-to guides print what they show, and each of their writes reaches the shop once."""

import contextlib
import sqlite3

import pytest

from surefoot.demo import Shop
from surefoot.demo.shop import LABEL
from surefoot.starter.devserver.supervisor import free_port
from tests.docs.pages import DOCS
from tests.docs.reader import Reader
from tests.support.mail import MailServer
from tests.support.waiting import until


@pytest.fixture
def follow(shell):
    async def follow(guide):
        shop = Shop()
        async with shop.open() as port:
            await Reader(shell, port).follow(DOCS / "how-to" / guide)
        return shop

    return follow


async def test_the_tutorial(shell):
    """It starts the shop itself, with a command that cannot take port 0, and ends with the shop's own count."""
    await Reader(shell, free_port()).follow(DOCS / "tutorial.md")


async def test_a_repeated_delivery_with_a_lost_reply_is_charged_once(follow):
    shop = await follow("take-a-webhook.md")
    assert shop.payments == [{"order": "A-7", "cents": 1250}]


async def test_two_deliveries_for_one_order_pay_once(follow):
    shop = await follow("run-one-at-a-time.md")
    assert shop.payments == [{"order": "A-9", "cents": 500}]


async def test_the_second_run_sends_only_the_corrected_record(follow):
    shop = await follow("send-a-collection.md")
    assert shop.shipments == ["B-1", "B-3"]


async def test_a_changed_contact_updates_the_customer_that_it_created(follow):
    shop = await follow("keep-two-systems-in-step.md")
    emails = [customer["email"] for customer in shop.contacts.customers.values()]
    assert emails == ["new@example.com", "c2@example.com", "c3@example.com"]


async def test_settling_unknown_outcomes_sends_nothing_again(follow):
    shop = await follow("settle-an-unknown-outcome.md")
    assert shop.payments == [{"order": "A-25", "cents": 900}]
    assert shop.shipments == ["A-25"]


async def test_each_failed_checkout_is_refunded_once(follow):
    shop = await follow("undo-a-run.md")
    assert shop.refunds == ["A-21", "A-25"]


async def test_a_resumed_parent_does_not_have_its_child_pay_again(follow):
    shop = await follow("share-steps.md")
    assert shop.payments == [{"order": "A-7", "cents": 1250}]
    assert shop.shipments == ["A-7"]


async def test_a_file_arrives_and_is_saved_byte_for_byte(follow, shell):
    shop = await follow("pass-on-a-file.md")
    assert shop.documents == [LABEL]
    assert (shell.folder / "label.pdf").read_bytes() == LABEL


async def test_a_drop_folder_is_emptied(follow, shell):
    await follow("import-a-drop-folder.md")
    assert not list((shell.folder / "inbox").iterdir())


async def test_the_rows_that_fit_are_copied(follow, shell):
    await follow("copy-rows.md")
    with contextlib.closing(sqlite3.connect(shell.folder / "billing.db")) as billing:
        assert billing.execute("select id from customers").fetchall() == [(1,), (2,)]


async def test_a_failure_is_mailed(shell):
    async with MailServer().serve() as mail:
        await Reader(shell, 0, **{"8025": str(mail.port)}).follow(DOCS / "how-to" / "get-alerts.md")
        await until(lambda: mail.taken)
    assert [message["Subject"] for message in mail.messages] == ["nightly: run_failed (1)"]


async def test_the_drills_pass(follow):
    await follow("test-a-flow.md")


async def test_a_repeated_command_calls_the_plugins_once(follow, shell):
    shop = await follow("write-a-plugin.md")
    assert sorted(shop.shipments) == ["C-1", "C-2"]
    assert (shell.folder / "journal.txt").read_text() == "Shipped 2 orders\n"


async def test_a_teams_workflow_ships_once_and_replays(follow, shared_shell, temporal):
    shop = await follow("temporal-users.md")
    await temporal.client.get_schedule_handle("surefoot/shop/sweeper").delete()
    assert shop.shipments == ["A-7"]


async def test_a_restarted_server_sends_nothing_again(follow):
    shop = await follow("deploy.md")
    assert sorted(shop.shipments) == ["A-17", "A-18"]


async def test_a_partners_table_is_read_as_stated(follow):
    await follow("read-a-partners-table.md")


async def test_an_approved_order_is_shipped(follow):
    shop = await follow("ask-for-approval.md")
    assert shop.shipments == ["A-7"]

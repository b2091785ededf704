"""`surefoot demo`: a flaky shop on loopback, and a flow that copes with it."""

import secrets
from pathlib import Path

from surefoot.demo.shop import Shop

__all__ = ["FLOW", "INTRODUCTION", "Shop", "conclusion", "task_queue"]

FLOW = Path(__file__).with_name("morning-orders.yaml")
INTRODUCTION = """\
This shop is having a bad day: its order list is overloaded, its review feed is broken, a customer is missing, and
its payment endpoint takes the money and then drops the connection.
"""


def task_queue() -> str:
    """A queue of the demo's own, because no other worker could reach the shop."""
    return f"surefoot-demo-{secrets.token_hex(4)}"


def conclusion(run_id: str, shop: Shop) -> str:
    return f"""
By the shop's own count: {shop.order_requests} requests for the order list, {len(shop.payments)} payment taken.

  Every attempt:  surefoot runs logs {run_id}
  The flow:       {FLOW}"""

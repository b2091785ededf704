"""Surefoot's worker, whose requests also name the activity that sends them. That shows which writes went inline."""

from temporalio import activity

from surefoot.activities.runtime.context import StepContext
from surefoot.cli import main

send = StepContext.send


async def send_with_activity(context, request, deadline):
    headers = {**request.headers, "X-Activity": activity.info().activity_type}
    return await send(context, request._replace(headers=headers), deadline)


def work():
    StepContext.send = send_with_activity
    main(["worker"])


if __name__ == "__main__":
    work()

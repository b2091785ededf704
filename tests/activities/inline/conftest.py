import pytest

from surefoot.activities.runtime import quick_steps


@pytest.fixture(autouse=True)
def every_reply_counts_as_quick(monkeypatch):
    monkeypatch.setattr(quick_steps, "QUICK_SECONDS", 60)  # even on a busy machine


@pytest.fixture
def activities(temporal):
    """The types of the ordinary activities in a workflow's last history."""

    async def activities(workflow_id):
        events = (await temporal.client.get_workflow_handle(workflow_id).fetch_history()).events
        names = (event.activity_task_scheduled_event_attributes.activity_type.name for event in events)
        return [name for name in names if name]

    return activities

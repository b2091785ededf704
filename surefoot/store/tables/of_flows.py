"""Tables of flows, and of the state that outlasts their runs."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text, false

from surefoot.store.tables.columns import Json, KeptData, metadata

definitions = Table(
    "definitions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Json, nullable=False),
)

flows = Table(
    "flows",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Text, nullable=False),  # the newest, whether it was deployed or only run
    Column("updated_at", Double, nullable=False),
    Column("version", Integer),  # the deployed version
    Column("pause_reason", Text),  # null unless it is paused
    Column("failure_streak", Integer, nullable=False, server_default="0"),
    Column("epoch", Text, nullable=False, server_default=""),  # new at each `enable`; older runs are not in the streak
)

deployments = Table(
    "deployments",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("task_queue", Text, nullable=False),
    # The next five let a process start a run without loading the flow's plugins.
    Column("trigger", Json),
    Column("timeout", Double, nullable=False),
    Column("pause_after", Integer, nullable=False),
    Column("borrows", Json, nullable=False),
    Column("input", LargeBinary, nullable=False),
    Column("deployed_at", Double, nullable=False),
    Column("deployed_by", Text),
    Column("source", Text),  # the file as it was written, comments included
)

held_deliveries = Table(
    "held_deliveries",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("flow", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("size", Integer, nullable=False),  # the bytes of its data, which is in `run_values`
    Column("came_while_paused", Boolean, nullable=False),  # if not, it waits only because earlier ones do
    Column("is_released", Boolean, nullable=False),
    Index("held_deliveries_in_order", "flow", "position", unique=True),
)

turns = Table(  # a row goes when its run ends
    "turns",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("flow", Text, nullable=False),
    Column("key", Text, nullable=False),  # a digest
    Column("position", BigInteger, nullable=False),  # among those that wait
    Column("most_at_once", Integer, nullable=False),
    Column("has_turn", Boolean, nullable=False),
    Column("must_be_called", Boolean, nullable=False),  # it got its turn after waiting, and has not yet taken it
    Index("turns_in_order", "has_turn", "flow", "key", "position"),
)

flow_values = Table(
    "flow_values",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", KeptData, nullable=False),
)

connections = Table(
    "connections",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Json, nullable=False),
    Column("updated_at", Double, nullable=False),
)

limiters = Table(
    "throttles",  # the stored name
    metadata,
    Column("name", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("target", Integer, nullable=False),
    Column("current", Integer, nullable=False),
    Column("strikes", Integer, nullable=False),
    Column("wait_until", Double, nullable=False),
    Column("next_start", Double, nullable=False),
    Column("leases", Json, nullable=False),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("is_down", Boolean, nullable=False, server_default=false()),
    Column("is_reported", Boolean, nullable=False, server_default=false()),  # this outage has raised its event
    Column("last_start", Json),  # when the latest request began, and then the ids of its runs
)

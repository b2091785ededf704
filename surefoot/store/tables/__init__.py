"""The schema. A new table goes in the `of_*` module of its subject, and needs a revision in `migrations/versions`.

Times are seconds since the epoch. A binary column holds JSON that may be large. It comes last in its row, and is
decoded only when it is needed. Any column that can hold a flow's data has one of the sealed types in `columns`.

Some stored names differ from those in code. `Column("errand", Text, key="follow_up")` is `errand` in the database and
in SQL text, and `follow_up` in code. Likewise the table `parcels` is `manifest_entries`, and `throttles` is `limiters`.
"""

from surefoot.store.tables import (
    of_audit,
    of_credentials,
    of_events,
    of_files,
    of_flows,
    of_imports,
    of_jobs,
    of_once,
    of_records,
    of_runs,
    of_staging,
    of_sync,
    of_waits,
    of_workers,
)
from surefoot.store.tables.columns import metadata

__all__ = [
    "metadata",
    "of_audit",
    "of_credentials",
    "of_events",
    "of_files",
    "of_flows",
    "of_imports",
    "of_jobs",
    "of_once",
    "of_records",
    "of_runs",
    "of_staging",
    "of_sync",
    "of_waits",
    "of_workers",
]

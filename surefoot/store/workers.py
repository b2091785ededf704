"""When each worker of a shared task queue was last seen to poll."""

import time

from sqlalchemy import Connection, func, select

from surefoot.store.database import upsert
from surefoot.store.tables.of_workers import workers

SILENT_SECONDS = 20  # after this long, a worker counts as dead


def note(connection: Connection, worker: str, task_queue: str) -> None:
    upsert(connection, workers, {"id": worker, "task_queue": task_queue, "seen_at": time.time()})


def delete(connection: Connection, worker: str) -> None:
    connection.execute(workers.delete().where(workers.c.id == worker))


def delete_dead(connection: Connection) -> None:
    connection.execute(workers.delete().where(workers.c.seen_at <= time.time() - SILENT_SECONDS))


def count_alive(connection: Connection, task_queue: str) -> int:
    is_alive = (workers.c.task_queue == task_queue) & (workers.c.seen_at > time.time() - SILENT_SECONDS)
    return connection.execute(select(func.count()).where(is_alive)).scalar_one()

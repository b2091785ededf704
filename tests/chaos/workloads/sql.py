"""Inserts into a table without a unique key, which would hide a second one."""

import contextlib
import sqlite3
from collections import Counter

from tests.chaos.workloads.exports import Export


class Sql(Export):
    """No fault can be aimed at a commit, so there are many."""

    must_be_hit, is_timed = False, False
    shape = "sql"
    text = """
        connections: {shop: {type: sql, url: "sqlite:///FILE", rate: 15/s, concurrency: 2}}
        timeout: 30m
        steps:
          push:
            type: export
            collection: NAME
            search: "status:=new"
            success_update: {status: sent}
            auto_retry: [1s, 2s, 4s, 8s]
            sql: {connection: shop, query: "insert into orders values (:id)", params: {id: "SUBJECT"}, timeout: 3s, RETRY}
        """

    def __init__(self):
        super().__init__("plain")

    def records_per_run(self, scene):
        return 100

    async def set_up(self, scene):
        self._path = scene.folder / "shop.db"
        self._query("create table orders (id text)")
        await scene.client.flows.deploy(self.flow(scene, FILE=str(self._path)))

    def applied(self, scene):
        return Counter(id for (id,) in self._query("select id from orders"))

    def _query(self, query):
        with contextlib.closing(sqlite3.connect(self._path)) as connection:
            return connection.execute(query).fetchall()

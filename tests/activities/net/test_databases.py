"""Transactions on real PostgreSQL, MariaDB and SQLite."""

import asyncio
import contextlib
import sqlite3
import time
from dataclasses import replace

import psycopg
import pytest

from surefoot.activities.net.databases.pools import Databases
from surefoot.activities.net.databases.query import Query, SqlDatabase
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.sql.statements import parse_statement
from surefoot.flow.sql.url import parse_url
from surefoot.settings import Settings
from tests.support.servers import MariaDbServer, PgBouncer
from tests.support.tcp_proxy import losing_answer_to
from tests.support.waiting import until

pytestmark = pytest.mark.needs_server


def on(*kinds):
    return pytest.mark.parametrize("db", kinds, indirect=True)


everywhere, on_servers = on("postgresql", "mariadb", "sqlite"), on("postgresql", "mariadb")


@pytest.fixture(scope="session")
async def mariadb():
    async with MariaDbServer.serve() as server:
        yield server


@pytest.fixture(scope="session")
def shop(postgres):
    return postgres.new_database()


class Db:
    def __init__(self, kind, url, settings):
        self.kind, self.url, self.databases = kind, url, Databases(settings)

    def query(self, text, params=None, *, read=False, url=None, trusted=True, types=None):
        database = SqlDatabase("shop", parse_url(url or self.url), trusted)
        statements = [parse_statement(one, database.url.dialect) for one in text.split(" THEN ")]
        return Query(database, text, statements, params or {}, read, types or {})

    async def run(self, *query, timeout=30, **options):
        return await self.databases.run(self.query(*query, **options), time.time() + timeout)

    async def error(self, *query, **options):
        with pytest.raises(StepError) as raised:
            await self.run(*query, **options)
        return raised.value

    async def value(self, *query, **options):
        return next(iter((await self.run(*query, read=True, **options))["rows"][0].values()))

    async def is_mysql(self):
        return self.kind == "mariadb" and "MariaDB" not in await self.value("select version()")

    async def count(self):
        return await self.value("select count(*) from people")


@pytest.fixture
async def db(request, tmp_path, mariadb, shop, pgbouncer):
    if request.param in ("postgresql", "pgbouncer"):
        with psycopg.connect(shop) as connection:
            connection.execute("drop schema public cascade; create schema public")
    urls = {"postgresql": lambda: shop, "mariadb": mariadb.new_database, "sqlite": lambda: "sqlite:///shop.db?mode=rwc"}
    urls["pgbouncer"] = lambda: pgbouncer.url_for(shop)
    kind = "postgresql" if request.param == "pgbouncer" else request.param
    db = Db(kind, urls[request.param](), Settings(home=tmp_path / "home", files_dir=tmp_path))
    await db.run("create table people (id integer primary key, name varchar(200))")
    await db.run("insert into people values (:id, :name)", [{"id": 1, "name": "Ann"}, {"id": 2, "name": None}])
    yield db
    await db.databases.close()


@everywhere
async def test_values_are_bound_and_literals_are_left_alone(db):
    name = "O'Brien\\'); drop table people; -- :id %s ? 😀"
    assert await db.run("insert into people values (3, :name)", {"name": name}) == {"rows": [], "rowCount": 1}
    output = await db.run("select name, '50% :x ?' as note from people where id = :id -- :y", {"id": 3}, read=True)
    assert output == {"rows": [{"name": name, "note": "50% :x ?"}], "rowCount": 1}
    assert await db.value("select '5%'") == "5%"
    assert (await db.run("update people set name = name"))["rowCount"] == 3


@everywhere
async def test_a_list_is_spread_after_in_and_is_json_elsewhere(db):
    for test, ids, count in [("in :ids", [1, 2, 9], 2), ("in (:ids)", [], 0), ("not in (:ids)", [], 2)]:
        assert await db.value(f"select count(*) from people where id {test}", {"ids": ids}) == count
    await db.run("insert into people values (3, :name)", {"name": [{"a": values.load("1.10")}]})
    assert await db.value("select name from people where id = 3") == '[{"a":1.10}]'


ROUND_TRIPS = {
    "postgresql": {
        "numeric(40, 10)": "12345678901234567890.1234567890",
        "numeric": '"NaN"',
        "float8": "0.30000000000000004",
        "timestamptz": '"2026-01-31T10:00:00.123456Z"',
        "timestamp": '"infinity"',
        "date": '"2026-01-31"',
        "interval": '"P1M2DT3H"',
        "uuid": '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"',
        "jsonb": '{"a":[1.10,null]}',
        "boolean": "false",
        "int": "null",
    },
    "mariadb": {
        "decimal(40, 10)": "12345678901234567890.1234567890",
        "double": "0.30000000000000004",
        "timestamp(6)": '"2026-01-31T10:00:00.123456Z"',
        "datetime": '"2026-01-31T10:00:00"',
        "date": '"2026-01-31"',
        "time": '"-100:30:00"',
        "bigint unsigned": "18446744073709551615",
        "int": "null",
    },
    "sqlite": {"real": "0.30000000000000004", "numeric": "19.99", "text": '"2026-01-31T10:00:00Z"', "int": "null"},
}


@everywhere
async def test_values_come_back_as_they_went_in(db):
    given = {f"c{n}": values.load(text) for n, text in enumerate(ROUND_TRIPS[db.kind].values())}
    await db.run(f"create table t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(ROUND_TRIPS[db.kind]))})")
    await db.run(f"insert into t values ({', '.join(f':{name}' for name in given)})", given)
    assert values.dump((await db.run("select * from t", read=True))["rows"]) == values.dump([given])


@everywhere
async def test_bytes_are_base64(db):
    await db.run(f"create table t (b {'bytea' if db.kind == 'postgresql' else 'blob'})")
    await db.run("insert into t values (:b)", {"b": "AP8="}, types={"b": "bytes"})
    assert (await db.run("select b, length(b) as n from t"))["rows"] == [{"b": "AP8=", "n": 2}]


@on("postgresql")
async def test_casts_and_arrays(db):
    assert values.dump(await db.value("select :a::numeric[]", {"a": values.load("[1,2.50]")})) == b"[1,2.50]"
    assert await db.value("select count(*) from people where id = any(:a)", {"a": [1]}) == 1


@on("mariadb")
async def test_a_time_zone_is_never_dropped(db):
    await db.run("create table t (at timestamp)")
    await db.run("insert into t values (:at)", at := {"at": "2026-01-31T12:00:00+02:00"})
    assert await db.value("select at from t") == "2026-01-31T10:00:00Z"
    assert await db.value("select count(*) from t where at = :at", {"at": "2026-01-31T10:00:00Z"}) == 1
    if await db.is_mysql():
        assert await db.value("select count(*) from t where at = :at", at) == 1
    else:
        assert "param_types" in (await db.error("select * from t where at = :at", at, read=True)).hint
    assert await db.value("select count(*) from t where at = :at", at, types={"at": "time"}) == 1


@everywhere
async def test_the_database_itself_keeps_a_read_from_writing(db):
    for text in ("delete from people", "drop table people"):
        assert (await db.error(text, read=True)).code is Code.CONFIG_ERROR
    assert await db.count() == 2


@everywhere
async def test_a_refusal_undoes_the_transaction_and_is_final(db):
    for last, code in [
        ("insert into people values (1, '')", Code.SQL_DUPLICATE),
        ("select nothing", Code.CONFIG_ERROR),
    ]:
        error = await db.error(f"insert into people values (3, '') THEN {last}")
        assert (error.code, error.recourse, error.maybe_applied) == (code, None, False)
    assert await db.count() == 2


@everywhere
async def test_a_write_whose_rows_cannot_be_returned_is_not_committed(db, monkeypatch):
    delete = "delete from people returning {}"
    if await db.is_mysql():  # it has no `returning`
        delete = "delete from people THEN select {} from (select 1 as id, '' as name union select 2, '') as t"
    assert "named `id`" in (await db.error(delete.format("id, name as id"))).message
    monkeypatch.setattr(limits, "QUERY_ROWS", 1)
    error = await db.error(delete.format("id"))
    assert (error.code, error.maybe_applied) == (Code.TOO_LARGE, False)
    assert await db.count() == 2


@everywhere
async def test_a_batch_is_committed_without_the_records_that_are_refused(db):
    query = db.query("insert into people values (:id, '')", [{"id": id} for id in (3, 4, 1, 5)])
    output = await db.databases.run(replace(query, sets_per_record=[1, 2, 1]), time.time() + 30)
    assert [one.get("errorCode") for one in output["each"]] == [None, "SQL_DUPLICATE", None]
    assert await db.value("select sum(id) from people") == 1 + 2 + 3 + 5


SLOW = {
    "postgresql": "select pg_sleep(100)",
    "mariadb": "select sleep(100)",
    "sqlite": "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n",
}


@on("postgresql", "pgbouncer", "mariadb", "sqlite")
async def test_a_timeout_stops_the_statement_and_frees_its_locks(db):
    error = await db.error(f"delete from people THEN {SLOW[db.kind]}", timeout=0.3)
    assert (error.code, error.recourse, error.maybe_applied) == (Code.TIMEOUT, Recourse.NOT_APPLIED, False)
    assert (await db.run("delete from people"))["rowCount"] == 2


@on("postgresql", "pgbouncer", "mariadb")
async def test_a_cancelled_read_stops_on_the_server(db):
    running = {
        "postgresql": "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()",
        "mariadb": "select count(*) from information_schema.processlist where state = 'User sleep'",
    }[db.kind]

    async def has_ended():
        return not await db.value(running)

    task = asyncio.create_task(db.run(SLOW[db.kind], read=True, timeout=100))
    await until(lambda: db.value(running))
    task.cancel()
    await until(has_ended)


@on_servers
async def test_a_lock_that_is_not_to_be_had_is_tried_again(db):
    async with contextlib.AsyncExitStack() as stack:
        holding = db.databases.stream(db.query("select * from people for update"), time.time() + 30)
        await anext(await stack.enter_async_context(contextlib.aclosing(holding)))
        error = await db.error("select * from people for update nowait")
    assert (error.code, error.recourse) == (Code.SQL_BUSY, Recourse.NOT_APPLIED)


@on_servers
async def test_a_deadlock_undoes_one_transaction_which_is_tried_again(db):
    quickly = "set local deadlock_timeout = 50 THEN " * (db.kind == "postgresql")
    pause = "select pg_sleep(0.3)" if db.kind == "postgresql" else "select sleep(0.3)"
    text = f"{quickly}delete from people where id = :a THEN {pause} THEN delete from people where id = :b"
    both = (db.run(text, {"a": first, "b": 3 - first}) for first in (1, 2))
    (error,) = (one for one in await asyncio.gather(*both, return_exceptions=True) if isinstance(one, StepError))
    assert (error.code, error.recourse, error.maybe_applied) == (Code.SQL_BUSY, Recourse.NOT_APPLIED, False)


def plain(url):
    return url + ("?sslmode=disable" if url.startswith("postgresql") else "?ssl_disabled=true")


@on_servers
@pytest.mark.parametrize(("lost", "is_unknown", "left"), [("COMMIT", True, 0), ("delete from people", False, 2)])
async def test_only_a_lost_commit_is_unknown(db, lost, is_unknown, left):
    async with losing_answer_to(lost, plain(db.url)) as url:
        error = await db.error("delete from people", url=url)
    assert (error.code, error.maybe_applied) == (Code.NETWORK_ERROR, is_unknown)
    assert error.recourse is (Recourse.TRANSIENT if is_unknown else Recourse.NOT_APPLIED)
    assert await db.count() == left


@on("postgresql")
async def test_a_commit_whose_answer_a_pooler_has_lost_is_unknown(db):
    async with losing_answer_to("COMMIT", db.url) as url, PgBouncer.serve(parse_url(url).port) as pooler:
        error = await db.error("delete from people", url=pooler.url_for(url))
    assert await db.count() == 0
    assert error.maybe_applied


@on("pgbouncer")
@pytest.mark.parametrize(
    ("change", "read", "trace"),
    [
        ("set search_path = left_over", False, "select 1 where current_setting('search_path') = 'left_over'"),
        ("select set_config('a.b', 'c', false)", False, "select 1 where current_setting('a.b', true) = 'c'"),
        ("select 1 into temp left_over", False, "select 1 from pg_class where relname = 'left_over'"),
        ("select pg_advisory_lock(7)", True, "select 1 from pg_locks where locktype = 'advisory' and objid = 7"),
    ],
    ids=["set", "set_config", "temp", "lock"],
)
async def test_what_a_query_leaves_in_its_session_reaches_no_other(db, change, read, trace):
    async def is_gone():
        return not any([(await db.run(trace, read=True))["rows"] for _ in range(8)])  # more than there are sessions

    await db.run(change, read=read)
    await until(is_gone)


@on("pgbouncer")
async def test_a_statement_is_repeated_and_streamed_on_any_session(db):
    await asyncio.gather(*(db.run("insert into people values (:id, '')", {"id": id}) for id in range(3, 51)))
    query = db.query("select a.id from people a, people b", read=True)
    assert sum([len(rows) async for rows in db.databases.stream(query, time.time() + 30)]) == 2500


@on("postgresql", "pgbouncer")
async def test_a_commit_that_is_refused_is_not_applied(db):
    await db.run("create table t (n int unique deferrable initially deferred)")
    error = await db.error("insert into t values (1), (1)")
    assert (error.code, error.maybe_applied) == (Code.SQL_DUPLICATE, False)


@on("mariadb")
async def test_what_mysql_cannot_roll_back_is_unknown(db):
    assert not (await db.error("create table people (n int)")).maybe_applied
    assert (await db.error("insert into people values (3, '') THEN create table people (n int)")).maybe_applied
    await db.run("alter table people engine = MyISAM")
    assert (await db.error("insert into people values (4, ''), (1, '')")).maybe_applied
    assert not (await db.error("insert into people values (1, '')")).maybe_applied
    async with losing_answer_to("delete from people", plain(db.url)) as url:
        assert (await db.error("delete from people", url=url)).maybe_applied


@everywhere
async def test_a_stream_gives_slices_and_can_be_left_early(db):
    await db.run("insert into people values (:id, '')", [{"id": id} for id in range(3, 51)])
    query = db.query("select a.id from people a, people b", read=True)
    sizes = [len(rows) async for rows in db.databases.stream(query, time.time() + 30)]
    assert sizes == [20, 1000, 1000, 480]
    endless = db.query("select a.id from people a, people b, people c, people d, people e", read=True)
    async with contextlib.aclosing(db.databases.stream(endless, time.time() + 30)) as slices:
        await anext(slices)
    assert await db.count() == 50


@on_servers
async def test_a_host_from_data_must_be_public(db):
    assert (await db.error("select 1", trusted=False)).code is Code.ADDRESS_BLOCKED


@on_servers
async def test_no_connection_is_tried_again_and_shows_no_password(db, closed_port):
    error = await db.error("select 1", url=f"{db.kind}://user:127.0.0.1@127.0.0.1:{closed_port}/shop")
    assert (error.code, error.recourse) == (Code.NETWORK_ERROR, Recourse.NOT_APPLIED)
    assert "127.0.0.1" not in error.message


@on("postgresql", "pgbouncer")
async def test_a_refused_login_and_an_unknown_database_are_final(db):
    assert (await db.error("select 1", url=db.url.replace("surefoot@", "stranger@"))).code is Code.CREDENTIAL_ERROR
    assert (await db.error("select 1", url=f"{db.url}x")).code is Code.CONFIG_ERROR


@on("postgresql")
async def test_an_idle_pool_is_closed(db, monkeypatch):
    monkeypatch.setattr("surefoot.activities.net.databases.pools.IDLE_SECONDS", 0)
    own = await db.value("select pg_backend_pid()")
    with psycopg.connect(db.url, autocommit=True) as other:
        await until(lambda: not other.execute("select 1 from pg_stat_activity where pid = %s", [own]).fetchone())


@on("postgresql")
async def test_surefoots_postgresql_is_refused_under_any_name(db, postgres, postgres_template):
    url = postgres.new_database(postgres_template).replace("127.0.0.1", "localhost")
    assert "own database" in (await db.error("select 1", url=url)).message


@on("sqlite")
async def test_surefoots_files_are_refused_however_they_are_spelt(db, tmp_path):
    (tmp_path / "home/temporal").mkdir(parents=True)
    for name in ("surefoot.db", "temporal/temporal.db"):
        sqlite3.connect(tmp_path / "home" / name).close()
    (tmp_path / "soft.db").symlink_to(own := tmp_path / "home/surefoot.db")
    (tmp_path / "hard.db").hardlink_to(own)
    for path in (own, "home/../home/surefoot%2Edb", "soft.db", "hard.db", "home/temporal/temporal.db"):
        assert "own database" in (await db.error("select 1", url=f"sqlite:///{path}")).message
    for text in ("attach :file as other", "vacuum into :file"):
        assert (await db.error(text, {"file": str(own)})).code is Code.CONFIG_ERROR
    assert own.stat().st_size == 0


@on("sqlite")
async def test_a_missing_file_is_not_created(db, tmp_path):
    assert "no database file" in (await db.error("create table t (n)", url="sqlite:///typo.db")).message
    assert not (tmp_path / "typo.db").exists()


@on("sqlite")
async def test_a_path_from_data_stays_among_the_workers_files(db):
    assert (await db.error("select 1", url="sqlite:///../x.db", trusted=False)).code is Code.ADDRESS_BLOCKED

import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.loading import load_flow
from surefoot.flow.sql.statements import parse_statement
from surefoot.flow.sql.url import Dialect, parse_url
from surefoot.flow.steps import BUILT_IN
from tests.support.flows import flow_data


@pytest.mark.parametrize(
    ("dialect", "text", "names"),
    [
        ("postgresql", "select :a::text, x::int, list[1:n], '10:b', \":c\" -- :d\n, :e;", "a e"),
        ("postgresql", r"select '\', :a, E'\':b', $x$ ' :c; $$ $x$, /* /* :d */ :e */ :f", "a f"),
        ("mysql", r"select '\':a', `:b`, @n := :c, 1--:d # :e", "c d"),
        ("sqlite", r"select '\', [:a], 'it''s :b', :größe /* /* */ , :c", "größe c"),
        ("sqlite", "create trigger t after insert on a begin delete from b; end", ""),
    ],
)
def test_placeholders_are_found_only_in_code(dialect, text, names):
    assert parse_statement(text, Dialect(dialect)).names == names.split()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgres://ann:p%40ss/?#@DB.example/shop?sslmode=require", "postgresql://db.example:5432/shop"),
        ("mariadb+pymysql://ann@[::1]:3307/shop", "mysql://[::1]:3307/shop"),
        ("sqlite:////data/shop.db", "sqlite:////data/shop.db"),
    ],
)
def test_a_url_is_shown_without_its_login(url, shown):
    assert str(parse_url(url)) == shown


def problem(step, url="postgresql://db/shop"):
    flow = f"connections: {{db: {{type: sql, url: '{url}'}}, web: {{}}}}\nsteps: {{a: {{{step}}}}}"
    with pytest.raises(FlowError) as raised:
        load_flow(flow_data(flow), BUILT_IN)
    return str(raised.value)


SQL, IMPORT = "type: sql, connection: db", "type: import, collection: c, connection: db"
EXPORT = "type: export, collection: c, sql: {connection: db, query: delete from t}"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (f"{SQL}, query: 'select {{{{ input.x }}}}'", "cannot hold an expression"),
        (f"{IMPORT}, query: 'select {{{{ cursor }}}}'", "cannot hold an expression"),
        (f"{SQL}, query: 'select :id', params: {{ids: 1}}", "Did you mean `ids`"),
        (f"{SQL}, query: \"select ':id'\", params: {{id: 1}}", "has no `:id`"),
        (f"{SQL}, query: 'select 1; select 2'", "make `query` a list"),
        (f"{SQL}, query: [select 1, commit]", "COMMIT cannot be used"),
        (f"{SQL}, query: 'select `a`'", "never closed"),
        (f"{SQL}, query: set transaction read write, effect: read", "read-only"),
        (f"{IMPORT}, query: delete from t returning id", "read-only"),
        (f"{IMPORT}, file: a.csv", "has the type sql"),
        ("type: sql, connection: web, query: select 1", "this needs SQL"),
        ("type: http, connection: db, url: 'https://a.example'", "this needs HTTP"),
        (f"{EXPORT}, failure_updates: [{{status: 409}}]", "`contains` or `regex`"),
    ],
)
def test_check_refuses(step, cause):
    assert cause in problem(step)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://db/shop?local_infile=1", "cannot have the option `local_infile`"),
        ("postgresql://db/shop?hostaddr=127.0.0.2", "cannot have the option `hostaddr`"),
        ("postgresql://db/shop?host=other", "only the path of a socket"),
        ("postgresql://ann:hunter@2/x@db/shop", "%40"),
        ("postgresql:///shop", "names no host"),
        ("sqlite:///file:shop.db", "by its path"),
        ("sqlite://", "by its path"),
        ("oracle://db/shop", "starts with postgresql://"),
    ],
)
def test_check_refuses_a_url(url, cause):
    assert cause in (message := problem(f"{SQL}, query: select 1", url))
    assert "hunter" not in message

"""A pytest plugin that decides which tests `make test-fast` runs, and in which order `make test` runs them all."""

import contextlib
import multiprocessing.process
import os
import subprocess

import pytest

# An assert in one of these helpers shows its values, as one in a test does.
pytest.register_assert_rewrite("tests.support.asserts", "tests.support.commands", "tests.support.exports")

_SERVER_FIXTURES = {"temporal", "postgres", "mariadb", "browser", "shell"}
_WAYS_TO_START_A_PROCESS = (
    (subprocess.Popen, "__init__"),
    (multiprocessing.process.BaseProcess, "start"),
    *((os, name) for name in ("fork", "posix_spawn", "posix_spawnp", "system")),
)


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="Run every test on PostgreSQL.")
    parser.addoption("--pgbouncer", action="store_true", help="Run every test on PostgreSQL, through PgBouncer.")
    parser.addoption("--temporal", metavar="ADDRESS", help="Run the tests that share a Temporal server on this one.")
    parser.addoption("--production-settings", action="store_true", help="Run those with production's dynamic config.")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_engines") and "database_url" in metafunc.fixturenames:
        other = "pgbouncer" if metafunc.config.getoption("pgbouncer") else "postgresql"
        metafunc.parametrize("database_url", ["sqlite", other], indirect=True)


def engine_of(item):
    """The database engine that a test runs on, if it uses a database."""
    if "database_url" not in item.fixturenames:
        return None
    default = next(filter(item.config.getoption, ("pgbouncer", "postgresql")), "sqlite")
    return item.callspec.params.get("database_url", default) if hasattr(item, "callspec") else default


def pytest_itemcollected(item):
    if _SERVER_FIXTURES.intersection(item.fixturenames) or engine_of(item) in ("postgresql", "pgbouncer"):
        item.add_marker("needs_server")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """In a parallel run, spreads the slow tests over the first two thirds of the others.

    None is then left to run alone at the end. They mostly wait, so the cores would idle if they all came first.
    """
    if config.getoption("temporal") or config.getoption("production_settings"):
        items[:] = [item for item in items if "temporal" in item.fixturenames]
    if not hasattr(config, "workerinput"):
        return
    slow = [item for item in items if item.get_closest_marker("slow")]
    items[:] = [item for item in items if not item.get_closest_marker("slow")]
    span = len(items) * 2 // 3
    for n, item in enumerate(slow):
        items.insert(n + n * span // len(slow), item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    with _no_processes_unless_marked(item):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with _no_processes_unless_marked(item):
        return (yield)


@contextlib.contextmanager
def _no_processes_unless_marked(item):
    """Every real server is a process. The test fails even if the code under test swallows the refusal."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise PermissionError("A fast test cannot start a process")

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("needs_server"):
            for owner, name in _WAYS_TO_START_A_PROCESS:
                patch.setattr(owner, name, refuse)
        try:
            yield
        finally:
            if attempts:
                pytest.fail(
                    "This test starts a process. Mark it `needs_server`, which leaves it out of `make test-fast`"
                )

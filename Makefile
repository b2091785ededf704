# Every target installs what it needs into .venv and .tools.
BIN := $(CURDIR)/.venv/bin
installed = $(firstword $(foreach program,$(1),$(shell command -v $(program) || true)))
UV := $(or $(call installed,uv),$(CURDIR)/.tools/uv/bin/uv)
CONDA := $(call installed,micromamba mamba conda)
TEMPORAL := $(or $(SUREFOOT_TEMPORAL_BIN),$(call installed,temporal))
POSTGRES := $(or $(call installed,pg_ctl),$(wildcard /usr/lib/postgresql/*/bin/pg_ctl))
PGBOUNCER := $(or $(call installed,pgbouncer),$(wildcard /usr/sbin/pgbouncer))
MARIADB := $(or $(call installed,mariadbd),$(wildcard /usr/sbin/mariadbd))
IMAGE_PYTHON := 3.13
RELEASE := 1b42f64
export PATH := $(BIN):$(PATH)
# The tests start hundreds of processes, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: postgres pgbouncer mariadb install demo test test-fast test-tls test-production test-production-settings lint docs bench chaos histories golden pictures

install: .venv/.synced .venv/bin/temporal

demo: install
	$(BIN)/surefoot demo

# More processes than cores, since the long tests mostly wait.
test: install postgres pgbouncer mariadb
	$(BIN)/pytest -n 4 --maxschedchunk 1 $(ARGS)

# What needs no Temporal, PostgreSQL, browser or other process, apart from a few tests of large files.
test-fast: .venv/.synced
	$(BIN)/pytest -n 3 --dist worksteal -m "not needs_server and not slow" $(ARGS)

# Python's rules for certificates differ between versions. These tests also run on that of the Dockerfile.
TLS_TESTS := $(shell grep -rl --include='test_*.py' pytest.mark.tls tests)
test-tls: install .tools/venv$(IMAGE_PYTHON)/.synced
	.tools/venv$(IMAGE_PYTHON)/bin/pytest $(or $(ARGS),-m tls $(TLS_TESTS))

# The end-to-end tests on the compose file's Temporal server. It needs Docker, and the port 7233.
COMPOSE := POSTGRES_PASSWORD=test SUREFOOT_ENCRYPTION_KEY=unused docker compose --project-name surefoot-test
test-production: install postgres pgbouncer mariadb
	trap '$(COMPOSE) down --volumes' EXIT && $(COMPOSE) run --rm temporal-namespace \
	  && $(BIN)/pytest --postgresql --temporal=127.0.0.1:7233 $(ARGS)

# The same tests without Docker: the development server, with production's limits and the compose file's dynamic config.
test-production-settings: install postgres pgbouncer mariadb
	$(BIN)/pytest -n 3 --maxschedchunk 1 --postgresql --production-settings $(ARGS)

lint: .venv/.synced
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.synced
	$(BIN)/mkdocs build --strict

bench: install postgres
	$(UV) sync --frozen --all-extras --group benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

chaos: install postgres
	$(BIN)/python -m tests.chaos $(ARGS)

histories: install
	$(BIN)/python -m tests.replay.record

pictures: install
	$(BIN)/python -m tests.docs.pictures

golden: install postgres
	checkout=$$(mktemp -d) && trap 'rm -rf "$$checkout"' EXIT \
	  && git archive $(RELEASE) | tar -x -C "$$checkout" && ln -s "$(CURDIR)/tests/golden" "$$checkout/tests/golden" \
	  && cd "$$checkout" && $(BIN)/python -m pytest tests/golden/record.py $(ARGS)

$(CURDIR)/.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

.venv/.synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --all-extras
	touch $@

# A Python that is installed, else conda-forge's, else uv downloads one.
.tools/venv$(IMAGE_PYTHON)/.synced: pyproject.toml uv.lock | $(UV)
ifneq ($(CONDA),)
	$(UV) python find --system --no-python-downloads $(IMAGE_PYTHON) 2>/dev/null || test -d .tools/python \
	  || $(CONDA) create --quiet --yes --prefix "$(CURDIR)/.tools/python" --override-channels --channel conda-forge python=$(IMAGE_PYTHON)
endif
	PATH="$$PATH:$(CURDIR)/.tools/python/bin" UV_PROJECT_ENVIRONMENT=$(@D) $(UV) sync --quiet --frozen --all-extras --no-compile-bytecode --python $(IMAGE_PYTHON)
	touch $@

# The Temporal server: one that is installed, else conda-forge's, else the official download.
.venv/bin/temporal: | .venv/.synced
ifneq ($(TEMPORAL),)
	ln -sf "$(abspath $(TEMPORAL))" $@
else ifneq ($(CONDA),)
	$(CONDA) create --quiet --yes --prefix "$(CURDIR)/.tools/temporal" --override-channels --channel conda-forge temporalio-cli
	ln -sf ../../.tools/temporal/bin/temporal $@
else
	binary=$$($(BIN)/python -m surefoot.starter.devserver.binary) && ln -sf "$$binary" $@
endif

# The tests start clusters of their own, and need only the programs.
postgres: | .venv/.synced
ifeq ($(POSTGRES),)
ifeq ($(CONDA),)
	$(error Install PostgreSQL, as with `apt install postgresql` or `brew install postgresql`, and put pg_ctl on PATH)
endif
	test -x $(BIN)/pg_ctl || { $(CONDA) create --quiet --yes --prefix "$(CURDIR)/.tools/postgres" --override-channels --channel conda-forge postgresql \
	  && ln -sf ../../.tools/postgres/bin/pg_ctl $(BIN)/pg_ctl; }
endif

# conda-forge has no PgBouncer.
pgbouncer:
ifneq ($(PGBOUNCER),)
else ifneq ($(and $(call installed,apt-get),$(filter 0,$(shell id -u))),)
	apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends pgbouncer
else
	$(error Install PgBouncer, as with `apt install pgbouncer` or `brew install pgbouncer`, and put it on PATH)
endif

# conda-forge has no MariaDB server, so without root the tests run on its MySQL.
mariadb: | .venv/.synced
ifneq ($(MARIADB),)
else ifneq ($(and $(call installed,apt-get),$(filter 0,$(shell id -u))),)
	apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends mariadb-server-core
else ifneq ($(CONDA),)
	test -x $(BIN)/mysqld || { $(CONDA) create --quiet --yes --prefix "$(CURDIR)/.tools/mysql" --override-channels --channel conda-forge mysql-server \
	  && ln -sf ../../.tools/mysql/bin/mysqld $(BIN)/mysqld; }
else
	$(error Install MariaDB, as with `apt install mariadb-server-core` or `brew install mariadb`, and put mariadbd on PATH)
endif

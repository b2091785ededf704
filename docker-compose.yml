# See docs/reference/deployment.md. POSTGRES_PASSWORD and SUREFOOT_ENCRYPTION_KEY come from a .env file.
name: surefoot

x-surefoot: &surefoot
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 90s # longer than SUREFOOT_SHUTDOWN_GRACE, so that sends finish
  env_file: [{path: .env, required: false}]
  volumes: ["./plugins:/plugins:ro"]
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    SUREFOOT_DATABASE_URL: postgresql://surefoot@postgres/surefoot
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?see docs/reference/deployment.md}
    SUREFOOT_ENCRYPTION_KEY: ${SUREFOOT_ENCRYPTION_KEY:?see docs/reference/deployment.md}
    SUREFOOT_PUBLIC_URL: ${SUREFOOT_PUBLIC_URL:-http://127.0.0.1:8080}
    SUREFOOT_TEMPORAL_UI_URL: ${SUREFOOT_TEMPORAL_UI_URL:-http://127.0.0.1:8233}
  depends_on:
    postgres: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}

services:
  server:
    <<: *surefoot
    command: [surefoot, serve, --no-worker, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: # healthy once a worker polls too, so `docker compose up --wait` waits for all of it
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz', timeout=8)"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  # A worker listens on no port. It exits if it can no longer poll, and is then restarted.
  worker:
    <<: *surefoot
    deploy: {replicas: 2}

  postgres:
    image: postgres:16.10
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: surefoot
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, surefoot]
      interval: 3s
      retries: 40

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    environment: {SQL_PASSWORD: *password}
    entrypoint: [/bin/sh, /deploy/schema.sh]
    volumes: ["./deploy:/deploy:ro"]
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: surefoot
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: config/dynamicconfig/temporal.yaml
    volumes: ["./deploy:/etc/temporal/config/dynamicconfig:ro"]
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      test: [CMD, nc, -z, localhost, "7233"]
      interval: 3s
      retries: 40
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    entrypoint: [/bin/sh, /deploy/namespace.sh]
    volumes: ["./deploy:/deploy:ro"]
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      test: [CMD, nc, -z, localhost, "8080"]
    depends_on:
      temporal: {condition: service_healthy}

volumes:
  postgres:

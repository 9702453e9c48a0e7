# Needs POSTGRES_PASSWORD and PROPENSA_API_KEY, in the environment or in .env. See docs/operations.md.
name: propensa

x-environment: &environment
  PROPENSA_DATABASE_URL: ${PROPENSA_DATABASE_URL:-postgresql://propensa@postgres:5432/propensa}
  PROPENSA_BROKER_URL: ${PROPENSA_BROKER_URL:-redis://redis:6379/0}
  # Beside the URL, so that no character of it needs escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}

x-propensa: &propensa
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: propensa
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, propensa]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    # Tasks that are lost are published again from the database, so nothing is kept.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    <<: *propensa
    command: [propensa, migrate]
    restart: "no"
    environment: *environment
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *propensa
    command: [propensa, serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      PROPENSA_API_KEY: ${PROPENSA_API_KEY:?Set PROPENSA_API_KEY}
    volumes:
      - /home/propensa/propensa-data  # uploads and exports under way
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *propensa
    command: [propensa, worker]
    environment:
      <<: *environment
      PROPENSA_HEARTBEAT_FILE: /tmp/heartbeat
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD-SHELL, 'find "$$PROPENSA_HEARTBEAT_FILE" -mmin -1 | grep -q .']
      interval: 10s
      start_period: 30s

volumes:
  postgres:

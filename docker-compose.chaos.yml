# docker compose -f docker-compose.chaos.yml run --rm chaos    runs scenarios/rate_limit_all.yaml
# docker compose -f docker-compose.chaos.yml up --wait         keeps the servers and fakes up
# docker compose -f docker-compose.chaos.yml down              removes them
# The variables are listed in docs/environments.md.

x-graphchaos: &graphchaos
  build:
    context: .
    args:
      BASE: ${CHAOS_BASE_IMAGE:-python:3.11.13-slim-bookworm}
  # The fakes listen only on loopback, so they have to share Toxiproxy's.
  network_mode: service:toxiproxy
  init: true

x-patience: &patience
  interval: 5s
  timeout: 10s
  retries: 30

services:
  toxiproxy:
    image: ${CHAOS_TOXIPROXY_IMAGE:-ghcr.io/shopify/toxiproxy:2.11.0}
    command: [-host=0.0.0.0, -config=/toxiproxy.json]
    volumes:
      - ./docker/toxiproxy.json:/toxiproxy.json:ro
    ports:
      - 127.0.0.1:${CHAOS_TOXIPROXY_PORT-8474}:8474
      - 127.0.0.1:${CHAOS_FAKES_PORTS-8601-8607}:8601-8607
    healthcheck:
      <<: *patience
      test: [CMD, /toxiproxy-cli, list]

  fakes:
    <<: *graphchaos
    command: [serve, /fakes.yaml, --port=9601, --network=direct]
    volumes:
      - ./docker/fakes.yaml:/fakes.yaml:ro
    depends_on:
      toxiproxy: {condition: service_healthy}
    healthcheck:
      <<: *patience
      # The last of the fakes to start.
      test: [CMD, python, -ISc, "import socket; socket.create_connection(('127.0.0.1', 9607))"]

  postgres:
    image: ${CHAOS_POSTGRES_IMAGE:-postgres:17.6-alpine}
    # The agent is killed, never the server, so nothing has to reach the disk.
    command: [postgres, --fsync=off, --synchronous_commit=off, --max_connections=500]
    environment:
      POSTGRES_USER: chaos
      POSTGRES_PASSWORD: loopback-only
    tmpfs: [/var/lib/postgresql/data]
    ports:
      - 127.0.0.1:${CHAOS_POSTGRES_PORT-8632}:5432
    healthcheck:
      <<: *patience
      # By TCP: while the image makes its cluster, a temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=chaos]

  redis:
    image: ${CHAOS_REDIS_IMAGE:-redis:8.2.2-alpine}
    command: [--save, "", --requirepass, loopback-only]
    environment:
      REDISCLI_AUTH: loopback-only
    tmpfs: [/data]
    ports:
      - 127.0.0.1:${CHAOS_REDIS_PORT-8679}:6379
    healthcheck:
      <<: *patience
      test: [CMD, redis-cli, -e, ping]

  chaos:
    <<: *graphchaos
    profiles: [run]  # So that `up` leaves it out.
    command: [run, scenarios/rate_limit_all.yaml]
    environment:
      TOXIPROXY_URL: http://127.0.0.1:8474
      CHAOS_POSTGRES_URL: postgresql://chaos:loopback-only@postgres:5432/postgres
      CHAOS_REDIS_URL: redis://:loopback-only@redis:6379
    volumes:
      - ${CHAOS_PROJECT:-.}:/work
    depends_on:
      toxiproxy: {condition: service_healthy}
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

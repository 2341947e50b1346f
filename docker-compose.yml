# Put POSTGRES_PASSWORD and FIELDCHECK_ADMIN_KEY in .env, then: docker compose up --detach --scale api=2
# docs/guides/admin.md has the rest.
name: fieldcheck

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates, so that logs cannot fill the disk

x-fieldcheck: &fieldcheck
  <<: *service
  build: .
  init: true
  stop_grace_period: 40s
  env_file:
    - path: .env # any other FIELDCHECK_ setting
      required: false
  depends_on:
    postgres:
      condition: service_healthy

x-environment: &environment
  FIELDCHECK_DATABASE_URL: postgresql://fieldcheck@postgres/fieldcheck
  # Apart from the URL, so that it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}

services:
  # The one published address. It finds the API's replicas, and gets a certificate if SITE is a domain.
  proxy:
    <<: *service
    image: caddy:2
    environment:
      SITE: ${SITE:-:80}
    ports:
      - ${HTTP_PORT:-127.0.0.1:8000}:80
      - ${HTTPS_PORT:-127.0.0.1:8443}:443
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    depends_on:
      - api

  api:
    <<: *fieldcheck
    command: serve --host 0.0.0.0 --no-worker
    environment:
      <<: *environment
      FIELDCHECK_ADMIN_KEY: ${FIELDCHECK_ADMIN_KEY:?set it in .env}
      # Only the proxy can reach it, so what the proxy says of the caller's address and scheme is true.
      FORWARDED_ALLOW_IPS: "*"

  # Workers are named, not scaled: for another, copy this one and change both names.
  worker:
    <<: *fieldcheck
    command: worker
    container_name: fieldcheck-worker-1
    environment:
      <<: *environment
      FIELDCHECK_WORKER_NAME: worker-1
    healthcheck:
      disable: true # the image's check is the API's

  postgres:
    <<: *service
    image: postgres:17
    command: postgres -c max_connections=200
    shm_size: 256mb
    environment:
      POSTGRES_USER: fieldcheck
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username fieldcheck
      interval: 5s
      retries: 24

volumes:
  certificates:
  database:

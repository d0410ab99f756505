# A room behind TLS. docs/operations.md says what goes into .env, and how to get the owner's token.
name: agent-room

x-kept: &kept
  restart: unless-stopped
  logging:
    driver: local # it rotates, which the default does not

x-ours: &ours
  <<: *kept
  build:
    context: .
    dockerfile: ops/deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client, os, sys;
        door = http.client.HTTPConnection("127.0.0.1", int(os.environ["AGENT_ROOM_PORT"]), timeout=4);
        door.request("GET", "/readyz");
        sys.exit(door.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 60s

x-settings: &settings
  AGENT_ROOM_HOST: 0.0.0.0
  AGENT_ROOM_LOG_FORMAT: json
  AGENT_ROOM_NATS_URL: nats://nats:4222
  AGENT_ROOM_NATS_USER: agent_room
  AGENT_ROOM_NATS_PASSWORD: ${NATS_PASSWORD:?Set NATS_PASSWORD in .env, to the output of openssl rand -hex 24}

x-door-settings: &door-settings
  <<: *settings
  # Docker picks its networks from these. No door's port is published, so only containers can reach one.
  AGENT_ROOM_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16

x-actors: &actors
  <<: *ours
  command: [serve, actors]
  environment:
    <<: *settings
    AGENT_ROOM_PORT: "8743"
    AGENT_ROOM_OWNER: ${ROOM_OWNER:-owner}
    AGENT_ROOM_GITHUB_TOKEN: ${ROOM_GITHUB_TOKEN:-}
    AGENT_ROOM_DATABASE_URL: postgresql://agent_room@postgres:5432/agent_room
    PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env, to the output of openssl rand -hex 24}
  volumes:
    - home:/var/lib/agent-room # the signing folder, which all hosts share, and the owner's first token
  networks: [bus, store]
  depends_on:
    nats: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  # No volume: the stream and the leases live in memory, and PostgreSQL holds the truth.
  nats:
    <<: *kept
    image: nats:2.11-alpine
    command: [nats-server, --config, /etc/nats/room.conf]
    environment:
      # NATS parses a variable as it does its config. Unquoted, a password that starts with a digit is an error.
      NATS_PASSWORD: '"${NATS_PASSWORD}"'
    volumes:
      - ./ops/deploy/nats.conf:/etc/nats/room.conf:ro
    networks: [bus]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      timeout: 3s

  postgres:
    <<: *kept
    image: postgres:17
    environment:
      POSTGRES_USER: agent_room
      POSTGRES_PASSWORD: *postgres-password
      POSTGRES_INITDB_ARGS: --data-checksums --auth-host=scram-sha-256
    # An error's message, detail and statement can quote what a user wrote. `log` ranks above `error` here.
    command:
      - postgres
      - --log_min_messages=log
      - --log_error_verbosity=terse
      - --log_min_error_statement=panic
      - --shared_buffers=256MB
    shm_size: 256mb
    stop_grace_period: 60s
    volumes:
      - database:/var/lib/postgresql/data
    networks: [store]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agent_room]
      interval: 5s
      timeout: 3s
      start_period: 60s

  # Two services and not two replicas, so that one can be replaced while the other answers.
  actors-1: *actors
  actors-2:
    <<: *actors
    depends_on:
      # So that only one fills the new volume.
      actors-1: {condition: service_started}

  edge:
    <<: *ours
    command: [serve, edge]
    environment:
      <<: *door-settings
      AGENT_ROOM_PORT: "8742"
    ulimits:
      nofile: 65536 # one for each waker
    networks: [bus, doors]
    depends_on:
      nats: {condition: service_healthy}

  dashboard:
    <<: *ours
    command: [serve, dashboard]
    environment:
      <<: *door-settings
      AGENT_ROOM_PORT: "8741"
    networks: [bus, doors]
    depends_on:
      nats: {condition: service_healthy}

  proxy:
    <<: *kept
    image: caddy:2-alpine
    environment:
      ROOM_ADDRESS: ${ROOM_DOMAIN:-localhost}
      ROOM_TLS: ${ROOM_TLS:-internal}
    ports: ["443:443"]
    ulimits:
      nofile: 131072 # two for each waker
    volumes:
      - ./ops/deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [doors]
    depends_on: [edge, dashboard]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "443"]
      interval: 10s
      timeout: 3s

  prometheus:
    <<: *kept
    image: prom/prometheus:v3.5.0
    profiles: [metrics]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./ops/deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./ops/deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    networks: [bus]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 3s

networks:
  doors:
  bus:
  store:
    internal: true

volumes:
  database:
  home:
  certificates:
  metrics:

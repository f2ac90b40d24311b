# Two gateways that share their conversations through Valkey. See docs/team.md.
name: toolsieve

services:
  toolsieve:
    build: ..
    image: toolsieve:local
    deploy:
      replicas: 2
    environment:
      TOOLSIEVE_UPSTREAM: "${TOOLSIEVE_UPSTREAM:-https://api.openai.com}"
      TOOLSIEVE_CLIENT_KEY: "${TOOLSIEVE_CLIENT_KEY:?the key that clients give in x-toolsieve-key}"
      TOOLSIEVE_STATE: "redis://:${VALKEY_PASSWORD:?a password of letters and digits}@valkey:6379"
      TOOLSIEVE_DRAIN_TIMEOUT: "110"
    # One for each replica. Inside this network, the name `toolsieve` leads to both.
    ports: ["127.0.0.1:8787-8788:8787"]
    depends_on:
      valkey:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 2m
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8
    command:
      - valkey-server
      - --requirepass
      - "${VALKEY_PASSWORD:?a password of letters and digits}"
      - --appendonly
      - "yes"
      - --maxmemory
      - 512mb
      - --maxmemory-policy
      - allkeys-lru
    environment:
      REDISCLI_AUTH: "${VALKEY_PASSWORD:?a password of letters and digits}"
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 5s
    volumes: ["valkey:/data"]
    restart: unless-stopped

volumes:
  valkey:

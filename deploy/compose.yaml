# One host with Redis and MySQL. Give it THUMBUP_API_KEY and MYSQL_PASSWORD, in the environment or in a
# .env file beside this one. The password goes into a URL, so use only letters and digits.
name: thumbup

services:
  thumbup:
    build: ..
    restart: unless-stopped
    # Time for the requests in progress, and a last flush.
    stop_grace_period: 15s
    ports: ["127.0.0.1:9199:9199"]
    environment:
      THUMBUP_API_KEY: ${THUMBUP_API_KEY:?}
      THUMBUP_DATABASE: mysql://thumbup:${MYSQL_PASSWORD:?}@mysql/thumbup
      THUMBUP_REDIS: redis://redis
    # Any other THUMBUP_* setting goes there too.
    env_file: [{path: .env, required: false}]
    depends_on:
      mysql: {condition: service_healthy}
      redis: {condition: service_healthy}

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command: [--binlog-row-image=MINIMAL]
    environment:
      MYSQL_DATABASE: thumbup
      MYSQL_USER: thumbup
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck:
      # By TCP, on which it does not listen until its first set-up is over.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      start_period: 2m

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, volatile-lru]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

volumes:
  mysql:
  redis:

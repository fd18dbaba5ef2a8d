# Put DOMAIN, POSTGRES_PASSWORD (letters and digits) and any Z_AGENT_* settings in .env.
services:
  zagent:
    build: .
    env_file: .env
    environment:
      Z_AGENT_DATABASE_URL: postgresql://zagent:${POSTGRES_PASSWORD:?}@postgres/zagent
      Z_AGENT_PUBLIC_URL: https://${DOMAIN:?}
      # Only Caddy can reach this port, so its word on the client's address is trusted.
      FORWARDED_ALLOW_IPS: "*"
    volumes: [media:/data]
    depends_on:
      postgres: { condition: service_healthy }
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: zagent
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, zagent]
      interval: 2s
      retries: 30
    restart: unless-stopped

  caddy:
    image: caddy:2
    command: caddy reverse-proxy --from ${DOMAIN:?} --to zagent:3004
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]
    depends_on: [zagent]
    restart: unless-stopped

volumes:
  media:
  postgres:
  certificates:

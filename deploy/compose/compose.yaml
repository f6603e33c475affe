# docs/deploy.md says what to set. Every port is published on loopback only.
name: shadowd
services:
  shadowd:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    environment:
      SHADOWD_SECRET: ${SHADOWD_SECRET:?}
      SHADOWD_TOKEN: ${SHADOWD_TOKEN:?}
      SHADOWD_READ_TOKEN: ${SHADOWD_READ_TOKEN:?}
      GOOGLE_APPLICATION_CREDENTIALS: /run/secrets/google
    secrets: [google]
    volumes: ["${SHADOWD_CONFIG:?}:/etc/shadowd/shadowd.yaml:ro"]
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 20s
    restart: unless-stopped
    depends_on: [redis]

  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.4
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --enable-feature=exemplar-storage]
    secrets: [read_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alerts/rules.yaml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ../../dashboards/provisioning:/etc/grafana/provisioning:ro
      - ../../dashboards/json:/var/lib/grafana/dashboards/shadowd:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

secrets:
  google:
    file: ${GOOGLE_APPLICATION_CREDENTIALS:?}
  read_token:
    environment: SHADOWD_READ_TOKEN

volumes:
  redis:
  prometheus:

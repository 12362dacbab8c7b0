# Kafka, the pipeline and the dashboard on one machine:
#   docker compose -f deploy/compose.yaml up --build
# Then produce to the topic `transactions` at 127.0.0.1:9092, and open http://127.0.0.1:8080.
name: ebbmine

x-ebbmine: &ebbmine
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    topic:
      condition: service_completed_successfully
  environment:
    EBBMINE_BROKER: kafka:19092
    EBBMINE_TOPIC: transactions
    EBBMINE_RULES: "true"
    EBBMINE_METRICS_PORT: "9400"

x-role: &role
  <<: *ebbmine
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/ready')"]
    interval: 10s
    start_period: 5m # The first start compiles the kernels.

services:
  kafka:
    image: &kafka apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      start_period: 1m

  topic:
    image: *kafka
    entrypoint: [/opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092"]
    command: [--create, --if-not-exists, --topic, transactions, --partitions, "4"]
    depends_on:
      kafka:
        condition: service_healthy

  ingest:
    <<: *role
    command: [run, --role, ingest]

  window:
    <<: *role
    command: [run, --role, window]
    volumes: ["window:/var/lib/ebbmine"]

  fading:
    <<: *role
    command: [run, --role, fading]
    volumes: ["fading:/var/lib/ebbmine"]

  dashboard:
    <<: *ebbmine
    command: [dashboard, --host, 0.0.0.0, --server-name, dashboard]
    ports: ["127.0.0.1:8080:8080"]

volumes:
  kafka:
  window:
  fading:

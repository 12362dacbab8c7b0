name: Integration

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  testcontainers:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
      # Tests that kill their broker, or give it certificates, run one on the JVM.
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - run: uv run --locked pytest -m kafka --kafka=testcontainers

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: docker build -f deploy/Dockerfile -t ebbmine .
      - run: printf 'tea,milk\ntea,milk\n' | docker run -i --read-only --tmpfs /tmp ebbmine mine - --min-count 2
      - run: docker build -f deploy/Dockerfile -t ebbmine:gpu --target gpu .

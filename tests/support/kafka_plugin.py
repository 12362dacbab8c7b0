"""Real Apache Kafka for tests: `--kafka=auto|testcontainers|jvm|HOST:PORT`."""

import asyncio
import os
import socket
import uuid
from contextlib import ExitStack, contextmanager

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--kafka",
        default="auto",
        help="testcontainers, jvm or HOST:PORT. Default: Docker if it answers, else the JVM.",
    )


def pytest_collection_modifyitems(items):
    """Files that use a broker go first: they take longest, and the others can fill their waits."""
    for item in items:
        if {"kafka", "java"} & set(getattr(item, "fixturenames", ())):
            item.add_marker("kafka")
    slow = {item.path for item in items if item.get_closest_marker("kafka")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_configure(config):
    config.addinivalue_line("markers", "kafka: runs on a real broker")


@contextmanager
def skipping_without_kafka():
    """A machine that cannot run a broker skips the test. In CI it fails."""
    from ebbmine.deploy.local_kafka import NoKafkaError

    try:
        yield
    except NoKafkaError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session", autouse=True)
def refusing_address():
    """HOST:PORT that we hold and never listen on.

    It is also the broker of any command that names none, so no test can reach a developer's Kafka.
    """
    with socket.socket() as held, pytest.MonkeyPatch.context() as patch:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        patch.setenv("EBBMINE_BROKER", address)
        yield address


@pytest.fixture(scope="session")
def kafka(request):
    """HOST:PORT of a broker that all tests share. It creates no topics by itself."""
    from ebbmine.deploy.local_kafka import local_kafka

    choice = request.config.getoption("--kafka")
    with ExitStack() as stack:
        with skipping_without_kafka():
            address = choice if ":" in choice else stack.enter_context(local_kafka(choice))
        yield address


@pytest.fixture(scope="session")
def java():
    """For tests that start a broker on the JVM themselves."""
    from ebbmine.deploy.local_kafka import kafka_jars

    with skipping_without_kafka():
        kafka_jars()


@pytest.fixture(scope="module")
def jvm_kafka(java, tmp_path_factory):
    """Starts a broker of the module's own, to kill or to configure. Takes JvmKafka's options."""
    from ebbmine.deploy.local_kafka import JvmKafka

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            JvmKafka(tmp_path_factory.mktemp("kafka"), **options)
        )


@pytest.fixture
def new_topic(kafka):
    """Creates a topic that no other test uses, and gives its name."""
    return lambda partitions=1: create_topic(kafka, unique_name(), partitions)


def unique_name():
    return f"test-{uuid.uuid4().hex[:12]}"


def create_topic(broker, name, partitions=1, config=None):
    from ebbmine.pipeline.kafka.connection import connect
    from ebbmine.pipeline.kafka.settings import KafkaSettings
    from ebbmine.pipeline.kafka.topics import TopicPlan, ensure_topics

    async def create():
        async with connect(KafkaSettings(broker=broker)) as admin:
            await ensure_topics(admin, [TopicPlan(name, partitions, config or {})])

    asyncio.run(create())
    return name

"""`ebbmine broker`: a one-node Kafka for development."""

import asyncio
import logging
from contextlib import suppress

from ...deploy.local_kafka import local_kafka
from ...models.errors import EbbmineError, SettingsError
from ..kafka.connection import connect
from ..kafka.settings import KafkaSettings
from ..kafka.topics import TopicPlan, ensure_topics
from ..live.stopping import interrupt_on_termination, run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)

DEFAULT_PORT = 9092
CHECK_SECONDS = 5


def main(settings: Settings) -> None:
    if settings.engine == "none":
        raise SettingsError("--engine: broker needs testcontainers or jvm")
    port = DEFAULT_PORT if settings.port is None else settings.port
    interrupt_on_termination()
    with local_kafka(settings.engine, port, {"auto.create.topics.enable": "true"}) as address:
        run_until_stopped(_serve(address, settings.topic))


async def _serve(address: str, topics: tuple[str, ...]) -> None:
    async with connect(KafkaSettings(broker=address)) as admin:
        await ensure_topics(admin, map(TopicPlan, topics))
    print(address, flush=True)
    log.info("Kafka is ready. Ctrl-C stops it and deletes its data.")
    host, _, port = address.rpartition(":")
    with suppress(ConnectionRefusedError):
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            _, connection = await asyncio.open_connection(host, port)
            connection.close()
    raise EbbmineError("Kafka has stopped by itself")

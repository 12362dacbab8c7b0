"""The agents' producer: messages and offsets go to Kafka through a Faust app."""

import asyncio
import logging
from collections.abc import Mapping, Sequence

from aiokafka.errors import KafkaError, KafkaTimeoutError, MessageSizeTooLargeError
from faust.exceptions import ProducerSendError

from ...agents.exchange import Message, Partition, TooLargeError
from ...models.errors import EbbmineError
from .faust_internals import PollingApp

log = logging.getLogger(__name__)


class FaustProducer:
    def __init__(self, app: PollingApp) -> None:
        self._app = app

    async def deliver(self, messages: Sequence[Message]) -> None:
        """Waits as long as the broker is away."""
        while error := await self._try(messages):
            topics = ", ".join(sorted({message.topic for message in messages}))
            if isinstance(error, MessageSizeTooLargeError):
                raise TooLargeError(
                    f"{topics} refused a message as too large: raise max.message.bytes"
                )
            if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                raise EbbmineError(f"Kafka refused to take messages for {topics}: {error!r}")
            log.warning("Kafka has not taken messages for %s (%r). Trying again", topics, error)
            await asyncio.sleep(1)

    async def _try(self, messages: Sequence[Message]) -> KafkaError | None:
        """Sending only queues a message. Every answer is awaited, so none can arrive later."""
        answers, failures = [], []
        try:
            for topic, value, key, partition, headers in messages:
                send = self._app.producer.send(topic, key, value, partition, None, list(headers))
                answers.append(await send)
        except ProducerSendError as error:
            failures.append(error.__cause__)
        results = await asyncio.gather(*answers, return_exceptions=True)
        for failure in failures + [each for each in results if isinstance(each, BaseException)]:
            if not isinstance(failure, KafkaError):
                raise EbbmineError(f"Sending to Kafka failed: {failure!r}")
            return failure
        return None

    async def commit(self, offsets: Mapping[Partition, int]) -> None:
        await self._app.consumer.commit_offsets(offsets)

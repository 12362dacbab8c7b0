"""Bad messages go to a topic of their own, as they came, with their origin and the reason."""

from collections.abc import Sequence

from . import metrics
from .batches import LARGEST_BATCH
from .exchange import Message, Partition, Producer, Record, TooLargeError
from .tally import Tally

LONGEST_REASON = 1000


class DeadLetters:
    def __init__(self, topic: str, producer: Producer) -> None:
        self.tally = Tally(metrics.DEAD_LETTERS, f"Bad messages sent to {topic}")
        self._topic = topic
        self._producer = producer

    async def send(self, rejected: Sequence[tuple[Partition, Record, str]]) -> None:
        if not rejected:
            return
        letters = [self._letter(*each) for each in rejected]
        await self._producer.deliver([each for each in letters if _size(each) <= LARGEST_BATCH])
        for letter in letters:
            if _size(letter) > LARGEST_BATCH:
                await self._send_large(letter)
        source, record, reason = rejected[-1]
        self.tally.add(len(rejected), f"{source}, offset {record.offset}: {reason}")

    def _letter(self, source: Partition, record: Record, reason: str) -> Message:
        notes = {
            "reason": reason[:LONGEST_REASON],
            "topic": source.topic,
            "partition": source.partition,
            "offset": record.offset,
        }
        headers = [(name, str(note).encode(errors="replace")) for name, note in notes.items()]
        return Message(self._topic, record.value, record.key, headers=headers)

    async def _send_large(self, letter: Message) -> None:
        """The source may take larger messages than this topic, and one must not stop ingest."""
        try:
            await self._producer.deliver([letter])
        except TooLargeError:
            start = (letter.value or b"")[:LARGEST_BATCH]
            headers = [*letter.headers, ("truncated", b"true")]
            await self._producer.deliver([Message(self._topic, start, headers=headers)])


def _size(letter: Message) -> int:
    return len(letter.value or b"") + len(letter.key or b"")

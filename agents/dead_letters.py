"""Bad messages go to a topic of their own, as they came, with their origin and the reason."""

from collections.abc import Sequence

from . import metrics
from .batches import LARGEST_BATCH
from .exchange import InvalidMessageError, Message, Partition, Producer, Record, TooLargeError
from .tally import Tally

LONGEST_REASON = 1000
TRUNCATED = ("truncated", b"true")


class DeadLetters:
    def __init__(self, topic: str, producer: Producer) -> None:
        self.tally = Tally(metrics.DEAD_LETTERS, f"Bad messages sent to {topic}")
        self._topic = topic
        self._producer = producer
        self._needs_keys = False

    async def send(self, rejected: Sequence[tuple[Partition, Record, str]]) -> None:
        if not rejected:
            return
        await self.deliver(
            [
                self.letter(source, record.offset, reason, record.value, record.key)
                for source, record, reason in rejected
            ]
        )
        source, record, reason = rejected[-1]
        self.tally.add(len(rejected), f"{source}, offset {record.offset}: {reason}")

    def letter(
        self,
        source: Partition,
        offset: int,
        reason: str,
        value: bytes | None = b"",
        key: bytes | None = None,
        **notes: object,
    ) -> Message:
        """The origin, the reason and any further `notes` become headers."""
        notes = {"reason": reason[:LONGEST_REASON], **source._asdict(), "offset": offset, **notes}
        headers = [(name, str(note).encode(errors="replace")) for name, note in notes.items()]
        return Message(self._topic, value, key, headers=headers)

    async def deliver(self, letters: Sequence[Message]) -> None:
        """The source may take larger messages than this topic, and one must not stop a worker."""
        room = min(LARGEST_BATCH, self._producer.room(self._topic))
        await self._deliver([each for each in letters if each.size <= room])
        for letter in letters:
            if letter.size > room:
                try:
                    await self._deliver([letter])
                except TooLargeError:
                    await self._deliver([self._truncated(letter)])

    def _truncated(self, letter: Message) -> Message:
        empty = Message(self._topic, b"", headers=[*letter.headers, TRUNCATED])
        room = self._producer.room(self._topic) - _keyed(empty).size
        return empty._replace(value=(letter.value or b"")[: min(LARGEST_BATCH, room)])

    async def _deliver(self, letters: Sequence[Message]) -> None:
        """A compacted topic takes nothing without a key, and shows it only by refusing."""
        if not self._needs_keys:
            try:
                return await self._producer.deliver(letters)
            except InvalidMessageError:
                self._needs_keys = True
        return await self._producer.deliver([_keyed(each) for each in letters])


def _keyed(letter: Message) -> Message:
    """With a key that only its own repeats share, unless it has one."""
    if letter.key is not None:
        return letter
    notes = (note for name, note in letter.headers if name != "reason")
    return letter._replace(key=b"/".join(notes))

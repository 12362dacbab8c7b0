"""Messages of the output topics in, whole events out, each once."""

from collections import OrderedDict

import msgspec
from xxhash import xxh3_128_intdigest

from ..writing.schema import AnyEvent, ChangeEvent, EndedEvent, ItemsetsEvent, RulesEvent

REMEMBERED_EVENTS = 200_000
UNFINISHED_REPORTS = 4096  # Far more than can be on their way at once.

_Part = tuple[int, ItemsetsEvent | RulesEvent]


class PartJoiner:
    """Joins the parts of a report and drops repeats. It does no I/O, so it suits any client.

    Parts must come in their partition's order. A repeat is told by its bytes: an `id` that comes
    back with other content, as it can after `ebbmine reset`, is news.
    """

    def __init__(self) -> None:
        self._decoder: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)
        self._seen: OrderedDict[int, None] = OrderedDict()
        self._unfinished: OrderedDict[tuple[type, str, int], list[_Part]] = OrderedDict()

    def add(self, message: bytes) -> AnyEvent | None:
        """Give the event that this message completes. Raise ValueError if it is not one of ours.

        A joined report is part 1 of 1. Changes and ends stand alone, and are given as they come.
        """
        event = self._decoder.decode(message)
        if not 1 <= event.part <= event.parts:
            raise ValueError(f"part {event.part} of {event.parts}")
        digest = xxh3_128_intdigest(message)
        if isinstance(event, ChangeEvent | EndedEvent) or event.parts == 1:
            return event if self._is_new(digest) else None

        key = (type(event), event.id, event.parts)
        parts, index = self._unfinished.get(key, []), event.part - 1
        if index > len(parts) or (index < len(parts) and parts[index][0] == digest):
            return None  # We missed the report's beginning, or have this part.
        parts[index:] = [(digest, event)]
        self._unfinished[key] = parts
        if len(parts) < event.parts:
            if len(self._unfinished) > UNFINISHED_REPORTS:
                self._unfinished.popitem(last=False)
            return None
        del self._unfinished[key]
        digests, events = zip(*parts, strict=True)
        return _join(events) if self._is_new(sum(digests)) else None

    def _is_new(self, digest: int) -> bool:
        if digest in self._seen:
            return False
        self._seen[digest] = None
        if len(self._seen) > REMEMBERED_EVENTS:
            self._seen.popitem(last=False)
        return True


def _join(parts: tuple[ItemsetsEvent | RulesEvent, ...]) -> AnyEvent:
    field = "itemsets" if isinstance(parts[0], ItemsetsEvent) else "rules"
    entries = [entry for part in parts for entry in getattr(part, field)]
    return msgspec.structs.replace(parts[0], parts=1, **{field: entries})

"""One view's topic of suggestions, as a consumer holds it."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import json

from ..writing.schema import RecommendationsEvent, SuggestionEntry

_decode = json.Decoder(RecommendationsEvent).decode


class GroupLists(NamedTuple):
    """By item. Events stay text, which takes the least room."""

    events: dict[str, bytes]
    counts: dict[str, float]

    def list_of(self, item: str) -> list[SuggestionEntry]:
        return _decode(self.events[item]).suggestions if item in self.events else []


class ViewLists:
    def __init__(self) -> None:
        self.is_read = False
        """Whether it has taken a record, and all that the topic held when it was found."""
        self._groups = defaultdict[str | None, GroupLists](lambda: GroupLists({}, {}))
        self._owners: dict[bytes, tuple[str | None, str]] = {}

    def of(self, group: str | None) -> GroupLists:
        return self._groups.get(group) or GroupLists({}, {})

    def put(self, key: bytes, value: bytes | None) -> None:
        """Take a record. One without a value deletes its key's list."""
        if value:
            event = _decode(value)
            self._owners[key], lists = (event.group, event.item), self._groups[event.group]
            lists.events[event.item], lists.counts[event.item] = value, event.count
        elif key in self._owners:
            group, item = self._owners.pop(key)
            for by_item in self._groups[group]:
                by_item.pop(item, None)
            if not self._groups[group].events:
                del self._groups[group]

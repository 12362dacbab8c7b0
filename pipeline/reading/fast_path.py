"""The two commonest shapes of message, read without a Python object for each item."""

from collections.abc import Sequence
from operator import attrgetter

import msgspec
import numpy as np

from ...models.data.names import folded
from ...models.data.transactions import Transactions, encode
from .records import Column, Records, from_baskets
from .scanning import scan_json
from .settings import RecordSettings


class FastPath:
    """Each method gives None unless every message has its shape."""

    def __init__(self, settings: RecordSettings) -> None:
        self._settings = settings
        read = settings.fields_read
        kept = [name for name in settings.keep_field if folded(name) not in map(folded, read)]
        self._names = names = list(dict.fromkeys([*read, *kept]))
        self._fits = (
            names[0] == settings.items_path
            and not (settings.item_fields or settings.item_separator)
            and len(names) == len(read) + len(kept)
            and all(name.isidentifier() and not name.startswith("_") for name in names)
        )
        if self._fits:
            keys = [(name, str | int | float | bool | None) for name in names[1:]]
            shape = msgspec.defstruct("Flat", [(names[0], msgspec.Raw), *keys], gc=False)
            self._decode = msgspec.json.Decoder(shape).decode

    def baskets(self, payloads: Sequence[bytes]) -> Transactions | None:
        """Read messages that hold an array of items and nothing else."""
        settings = self._settings
        if not self._fits or settings.key_fields or settings.keeps(self._names[0]):
            return None
        return scan_json(payloads, self._names[0], settings.bare_is_items)

    def records(self, payloads: Sequence[bytes]) -> Records | None:
        """Read objects with an array of items, and their other fields, at the top."""
        if not self._fits:
            return None
        try:
            objects = list(map(self._decode, payloads))
            b"".join(payloads).decode()  # msgspec does not check the text that it skips.
        except (ValueError, RecursionError):
            return None
        items_field, *others = self._names
        baskets = scan_json(list(map(attrgetter(items_field), objects)), None, bare=True)
        if baskets is None:
            return None
        records, rows = from_baskets(baskets, items_field), np.arange(len(objects))
        for name in others:
            records.columns[name] = Column(*encode(list(map(attrgetter(name), objects))), rows)
        records.fields = dict.fromkeys(self._names)
        return records

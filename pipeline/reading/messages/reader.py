"""Transactions from Kafka messages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ....agents.exchange import Record
from ....gpu_kernels.arrays import Int64s
from ....models.data.conditions import Condition
from ....models.data.transactions import Decoded, Transactions
from ..extraction import extract
from ..formats.nested import decode_json, from_payloads
from ..formats.scanning import scan_baskets
from ..formats.shapes import read_by_shape
from ..limits import rows_kept, too_far_ahead, too_large, with_weights
from ..settings import ReadingSettings
from ..times import MISSING
from ..versions import deletes, hashes, key_of_message
from .alarms import Alarms
from .canonical import CANONICAL_HEADER, read_canonical

_RECORD, _CANONICAL, _TOMBSTONE = "record", "canonical", "tombstone"


class MessageReader:
    """Reads fetches. What becomes of a message never depends on its neighbours."""

    def __init__(self, settings: ReadingSettings, conditions: Iterable[Condition] = ()) -> None:
        self._settings, self._alarms = settings, Alarms(settings, conditions)
        self._decode: Callable[[bytes], Any] = decode_json
        self._end_fetch: Callable[[], None] = lambda: None
        if settings.schema_registry:
            from .registry import RegistryDecoder

            registry = RegistryDecoder(settings)
            self._decode, self._end_fetch = registry.decode, registry.end_fetch

    def read(self, messages: Sequence[Record], now_ms: int) -> Decoded:
        """With `id-field`, a row whose id is empty, or that has none, is a whole basket."""
        payloads = [message.value for message in messages]
        kinds = [_RECORD]
        if None in payloads or any([message.headers for message in messages]):  # noqa: C419
            kinds = list(map(_kind_of, messages))
        if len(set(kinds)) == 1 and kinds[0] != _TOMBSTONE:
            decoded = self._read_alike(messages, payloads, kinds[0], now_ms)
        else:
            decoded = self._read_mixed(messages, kinds, now_ms)
        self._end_fetch()
        self._alarms.watch_fetch(decoded, now_ms)
        return decoded

    def _read_alike(
        self, messages: Sequence[Record], payloads: list[bytes], kind: str, now_ms: int
    ) -> Decoded:
        timestamps = [message.timestamp for message in messages]
        if None in timestamps or min(timestamps, default=0) < 0:  # Kafka's "no timestamp".
            timestamps = [now_ms if each is None or each < 0 else each for each in timestamps]
        origins = None
        if kind == _CANONICAL:
            transactions, reasons = read_canonical(payloads, timestamps, self._settings)
        else:
            transactions, reasons, origins = self._extract(messages, payloads)
        if (own := transactions.times) is None or origins is not None:  # Else all have their own.
            times = np.array(timestamps, np.int64)[slice(None) if origins is None else origins]
            times = times if own is None else np.where(own == MISSING, times, own)
            transactions = replace(transactions, times=times)
        transactions = with_weights(transactions, self._settings)
        reasons = (
            too_large(transactions, self._settings)
            | too_far_ahead(transactions, self._settings, now_ms)
            | reasons
        )
        places = np.arange(len(transactions)) if origins is None else origins
        if not reasons:
            return Decoded(transactions, places, [])
        kept, rejected = rows_kept(len(transactions), reasons), sorted(reasons.items())
        if origins is not None:
            rejected = _by_message(rejected, origins)
        return Decoded(transactions.take(kept), places[kept], rejected)

    def _read_mixed(self, messages: Sequence[Record], kinds: list[str], now_ms: int) -> Decoded:
        """Read the canonical messages and the others apart. A tombstone deletes its key."""
        batches, kept, rejected = [], [], []
        for wanted in (_RECORD, _CANONICAL):
            places = [place for place, kind in enumerate(kinds) if kind == wanted]
            alike = [messages[place] for place in places]
            payloads = [message.value for message in alike]
            batch, rows, reasons = self._read_alike(alike, payloads, wanted, now_ms)
            if wanted == _CANONICAL and self._settings.id_field:
                batch = replace(batch, ids=np.zeros(len(batch), np.int32), id_names=[""])
            batches.append(batch)
            kept.append(np.array(places, np.int64)[rows])
            rejected += [(places[row], reason) for row, reason in reasons]
        keys = {
            at: self._key_of(messages[at]) for at, kind in enumerate(kinds) if kind == _TOMBSTONE
        }
        if (keys := {at: key for at, key in keys.items() if key}) and not self._settings.id_field:
            batches.append(deletes(hashes(list(keys.values())), self._settings))
            kept.append(np.array(list(keys), np.int64))
        positions = np.concatenate(kept)
        order = np.argsort(positions, kind="stable")
        transactions = Transactions.concatenate(batches).take(order)
        return Decoded(transactions, positions[order], sorted(rejected))

    def _extract(
        self, messages: Sequence[Record], payloads: list[bytes]
    ) -> tuple[Transactions, dict[int, str], Int64s | None]:
        """The rows, what is wrong with any, and each one's message if a message may hold many."""
        if (baskets := scan_baskets(payloads, self._settings)) is not None:
            self._alarms.watch_scanned(baskets)
            return baskets, {}, None
        records = read_by_shape(payloads, self._settings)
        records = records or from_payloads(payloads, self._settings, self._decode)
        records.message_key = lambda row: self._key_of(messages[records.origin_of(row)])
        transactions, lacking = extract(records, self._settings)
        self._alarms.watch_records(records, transactions, len(payloads))
        return transactions, lacking | records.faults, records.origins

    def _key_of(self, message: Record) -> str:
        return key_of_message(message.key, self._settings, self._decode)


def _kind_of(message: Record) -> str:
    if message.value is None:
        return _TOMBSTONE
    return _CANONICAL if CANONICAL_HEADER in (message.headers or ()) else _RECORD


def _by_message(rejected: list[tuple[int, str]], origins: Int64s) -> list[tuple[int, str]]:
    """One dead letter for a message, however many of its records are bad. The others are mined."""
    sizes, letters = np.bincount(origins), []
    for place, bad in groupby(rejected, lambda each: int(origins[each[0]])):
        reasons = [reason for _, reason in bad]
        share = f"{len(reasons)} of its {sizes[place]} records: " if sizes[place] > 1 else ""
        letters.append((place, share + reasons[0]))
    return letters

"""What the log says when the settings do not fit a topic, which has no end to wait for."""

import logging
from collections.abc import Iterable

from ....models.data.conditions import Condition
from ....models.data.transactions import Decoded, Transactions
from ..hints import Hints
from ..missing_fields import AskedFields, fields_found
from ..records import Records
from ..settings import RecordSettings

log = logging.getLogger(__name__)

ALARM_GAP_MS = 60_000
MESSAGES_BEFORE_DOUBT = 100
_FIELDS_LISTED = 50


class Alarms:
    def __init__(self, settings: RecordSettings, conditions: Iterable[Condition]) -> None:
        self._settings, self._hints, self._asked = settings, Hints(), AskedFields(conditions, ())
        self._missing = set(settings.fields_read)
        self._others: list[str] = []
        self._seen = self._kept = self._rejected_in_a_row = self._next_alarm = 0

    def watch_scanned(self, baskets: Transactions) -> None:
        """These messages had their items, and the settings name no other field."""
        if len(baskets):
            self._missing.clear()

    def watch_records(self, records: Records, rows: Transactions, messages: int) -> None:
        self._seen += messages
        if self._missing:
            self._missing -= fields_found(records, self._settings)
            self._others = list(dict.fromkeys([*self._others, *records.fields]))[:_FIELDS_LISTED]
        self._asked.watch(rows, records)

    def watch_fetch(self, decoded: Decoded, now_ms: int) -> None:
        self._hints.watch(decoded.transactions, self._settings)
        self._asked.watch(decoded.transactions)
        self._kept += len(decoded.kept)
        if self._kept >= MESSAGES_BEFORE_DOUBT:
            self._asked.warn()
        if len(decoded.kept):
            self._rejected_in_a_row = 0
        elif decoded.rejected:
            self._rejected_in_a_row += len(decoded.rejected)
            self._warn_of_rejections(decoded.rejected[-1][1], now_ms)
        if self._missing and min(self._seen, self._kept) >= MESSAGES_BEFORE_DOUBT:
            missing = " or ".join(sorted(self._missing))
            log.warning("no message so far has %s%s", missing, self._fields_instead())
            self._missing.clear()

    def _warn_of_rejections(self, reason: str, now_ms: int) -> None:
        """At once if no message was ever good, and otherwise after a long run of bad ones."""
        alarming = not self._kept or self._rejected_in_a_row >= MESSAGES_BEFORE_DOUBT
        if alarming and now_ms >= self._next_alarm:
            self._next_alarm = now_ms + ALARM_GAP_MS
            message = "every message is being rejected (%d in a row), so nothing is mined: %s%s"
            log.error(message, self._rejected_in_a_row, reason, self._fields_instead())

    def _fields_instead(self) -> str:
        known = self._missing and self._others
        return f". The messages have: {', '.join(self._others)}" if known else ""

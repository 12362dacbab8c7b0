"""When to give provisional reports, so that a slow topic never looks dead."""

from collections.abc import Callable
from typing import Literal

from ...models.miner import Miner
from ...models.report import Report

FIRST_REPORT_AFTER = 2000
LONGEST_UNREPORTED = 60_000
LOOK_EVERY = 500  # A look walks over all groups.


class ProvisionalTimer:
    """Times are the wall clock's, in milliseconds. Nothing here changes a final report."""

    def __init__(self, idle_after: int) -> None:
        self._idle_after = idle_after
        self._has_reported = False
        self._last_rows = self._last_look = 0
        self._unreported_since: int | None = None
        self._new_group_since: int | None = None

    def note_rows(self, now: int) -> None:
        self._last_rows = now

    def note_final(self, miner: Miner, report: Report) -> None:
        self._has_reported = True
        if miner.timed or report.group is None:  # On a count clock each group has its own pace.
            self._unreported_since = None

    def due(
        self, coverage: Callable[[], tuple[int, int]], now: int, drained: bool
    ) -> Literal["all", "new"] | None:
        """Which groups, of those with unreported transactions, should have a report now."""
        if abs(now - self._last_look) < LOOK_EVERY:
            return None
        self._last_look = now
        unreported, new_groups = coverage()
        if not unreported:
            self._unreported_since = self._new_group_since = None
            return None
        if self._unreported_since is None:
            self._unreported_since = now
        patience = LONGEST_UNREPORTED if self._has_reported else FIRST_REPORT_AFTER
        idle = drained and now - self._last_rows >= self._idle_after
        if idle or now - self._unreported_since >= patience:
            self._has_reported = True
            self._unreported_since = self._new_group_since = None
            return "all"

        if not new_groups:
            self._new_group_since = None
        elif self._new_group_since is None:
            self._new_group_since = now
        elif now - self._new_group_since >= FIRST_REPORT_AFTER:
            self._new_group_since = None
            return "new"
        return None

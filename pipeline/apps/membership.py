"""How a worker stands in its consumer group, so that a large state seldom changes hands.

A worker with a state folder is a static member (KIP-345), named after that folder. Whoever starts
on it next gets the same partitions at once, so a long session does not slow a restart.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from ..settings import Settings

SHORT_SESSION, LONG_SESSION = 10.0, 45.0
"""Seconds. The second is the default of Kafka's own client."""
LARGE_STATE = 2**25
"""Bytes. A smaller state is taken over sooner than its worker could come back."""


class Membership:
    """`folder` is one that this process has locked."""

    def __init__(self, settings: Settings, folder: Path | None = None) -> None:
        self._given, self._marker = settings.session_timeout, folder and folder / "large-state"
        self.instance = _instance_of(folder) if folder else None

    @property
    def is_large(self) -> bool:
        """Whether the folder has ever had a large state. Then a stop keeps its partitions."""
        return bool(self._marker and self._marker.exists())

    @property
    def session(self) -> float:
        if self._given:
            return self._given.total_seconds()
        return LONG_SESSION if self.is_large else SHORT_SESSION

    def note_state(self, size: int) -> None:
        if self._marker and size >= LARGE_STATE and not self.is_large:
            with suppress(OSError):  # The table tells of a full disk.
                self._marker.touch()


def _instance_of(folder: Path) -> str:
    """Random, since the names of hosts may change, or be equal."""
    folder.mkdir(exist_ok=True)
    if not (names := sorted(folder.glob("instance-*"))):
        names = [folder / f"instance-{secrets.token_hex(8)}"]
        names[0].touch()
    return names[0].name.removeprefix("instance-")

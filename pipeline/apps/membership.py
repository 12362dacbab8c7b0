"""How a worker stands in its consumer group, so that a large state seldom changes hands.

A worker with a state folder is a static member (KIP-345), named after that folder. Whoever starts
on it next gets the same partitions at once, so a long session does not slow a restart.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ..kafka.groups import describe_group
from ..kafka.topics import group_name
from ..settings import Settings

SHORT_SESSION, LONG_SESSION = 10.0, 45.0
"""Seconds. The second is the default of Kafka's own client."""
LARGE_STATE = 2**25
"""Bytes. A smaller state is taken over sooner than its worker could come back."""


class Membership:
    """`folder` is one that this process has locked."""

    def __init__(self, settings: Settings, folder: Path | None = None) -> None:
        self.group = group_name(settings.name, settings.role)
        self.instance = _instance_of(folder) if folder else None
        self._timeout = settings.session_timeout
        self._marker = folder and folder / "keeps-partitions"

    @property
    def keeps_partitions(self) -> bool:
        """Whether it has a long session, and stays in its group when it is stopped."""
        return bool(self._marker and self._marker.exists())

    @property
    def session(self) -> float:
        if self._timeout:
            return self._timeout.total_seconds()
        return LONG_SESSION if self.keeps_partitions else SHORT_SESSION

    async def note_state(self, size: int, admin: AIOKafkaAdminClient) -> None:
        """Keep the partitions from now on, if their state is large and another could take it.

        A lone worker would gain nothing, and a successor with a new folder would have to wait.
        """
        if self._marker and size >= LARGE_STATE and not self.keeps_partitions:
            with suppress(KafkaError, OSError):  # Others tell of an outage, or of a full disk.
                if (await describe_group(admin, self.group)).members > 1:
                    self._marker.touch()


def _instance_of(folder: Path) -> str:
    """Random, since the names of hosts may change, or be equal."""
    folder.mkdir(exist_ok=True)
    if not (names := sorted(folder.glob("instance-*"))):
        names = [folder / f"instance-{secrets.token_hex(8)}"]
        names[0].touch()
    return names[0].name.removeprefix("instance-")

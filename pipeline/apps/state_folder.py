"""Where a miner keeps its RocksDB copy of the changelog. Losing the copy costs only time."""

import fcntl
import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from platformdirs import user_state_path

from ...models.errors import SettingsError
from ..kafka.topic_ids import is_real
from ..settings import Settings

log = logging.getLogger(__name__)


def pipeline_folder(settings: Settings) -> Path:
    return (settings.state_dir or user_state_path("ebbmine")) / settings.name


def worker_folders(settings: Settings) -> list[Path]:
    """Only what workers made: the state folder may hold the user's own files too."""
    locks = sorted(pipeline_folder(settings).glob("*.ebbmine-lock"))
    return [lock.with_suffix("") for lock in locks]


@contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Whether this process got the folder. Its lock ends with the process, however that ends."""
    with folder.with_suffix(".ebbmine-lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True


@contextmanager
def free_folder(settings: Settings, role: str) -> Iterator[Path]:
    """The first of the role's folders that no other process holds."""
    parent = pipeline_folder(settings)
    for number in count():
        folder = parent / f"{role}-{number}"
        with ExitStack() as stack:
            try:
                parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                ours = stack.enter_context(locked(folder))
            except OSError as error:
                reason = f"cannot write to {parent}: {error.strerror}"
                raise SettingsError(f"--state-dir: {reason}") from None
            if ours:
                yield folder
                return


@contextmanager
def worker_folder(settings: Settings, changelog_id: str) -> Iterator[Path]:
    """A free folder, with only sound copies in it."""
    with free_folder(settings, settings.role) as folder:
        # A copy of another changelog of the same name would be taken for this one's.
        # With no ids to tell them apart, none is kept.
        for other in folder.glob("copy-of-*"):
            if other.name != f"copy-of-{changelog_id}" or not is_real(changelog_id):
                shutil.rmtree(other)
        copy = folder / f"copy-of-{changelog_id}"
        for database in list(copy.rglob("*.db")):
            if not _is_sound(database):
                shutil.rmtree(database)
        yield copy


def _is_sound(database: Path) -> bool:
    # Imported here, since `reset` and the dashboard use this module and need no Faust.
    from ...agents.checkpoints import newest_checkpoint
    from .faust_internals import StoredTable

    try:
        return newest_checkpoint(StoredTable.open(database)) is not None
    except Exception as error:  # RocksDB's errors have no class of their own.
        log.warning("%s is damaged (%s). Its state comes back from Kafka", database, error)
        return False

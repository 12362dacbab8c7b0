"""`--role all`: the roles as child processes, which end together.

A child reads its settings from standard input, where no other user can see a password. The pipe
then stays open, so that the child learns of its parent's end, even by `kill -9`.
"""

import asyncio
import json
import logging
import signal
import sys
from asyncio.subprocess import PIPE, Process

from ..cli import DONE, FAILED
from ..kafka.connection import connect, silence_client_logs
from ..kafka.topics import MERGE, MINERS
from ..settings import Settings, as_written
from ..views import views_of
from .cluster import prepare

log = logging.getLogger(__name__)

ROLES = ("ingest", "window", "fading")
STOP_SECONDS = 20
CLEAN_ENDS = DONE, -signal.SIGINT, -signal.SIGTERM
"""A child that is still starting has no handler for these signals, and nothing to save."""


async def supervise(settings: Settings) -> int:
    """Gives the exit status: that of the first child to fail."""
    silence_client_logs()
    async with connect(settings) as admin:  # So that a mistake is told once, not by each child.
        await prepare(admin, settings)
    asked = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, asked.set)
    roles = enumerate(workers_of(settings))
    children = {await start_role(role, settings, place): role for place, role in roles}

    exits = {asyncio.create_task(child.wait()): role for child, role in children.items()}
    asking = asyncio.create_task(asked.wait())
    await asyncio.wait([asking, *exits], return_when=asyncio.FIRST_COMPLETED)
    status = DONE
    if not asked.is_set():
        first = next(each for each in exits if each.done())
        status = first.result()
        if status <= DONE:  # Any other child has given its own reason.
            how = f"was ended by signal {-status}" if status else "was stopped"
            log.error("The %s role %s, so the others stop too", exits[first], how)
            status = FAILED

    for child in children:
        if child.stdin:
            child.stdin.close()
    await asyncio.wait(exits, timeout=STOP_SECONDS)
    for child, role in children.items():
        if child.returncode is None:
            log.error("The %s role did not stop in %d seconds, and is killed", role, STOP_SECONDS)
            child.kill()
    failures = [each for each in await asyncio.gather(*exits) if each not in CLEAN_ENDS]
    return status or (max(FAILED, *failures) if failures else DONE)


def workers_of(settings: Settings) -> list[str]:
    """The role of each child. A miner with no view needs one, to free the state of those it had."""
    views = views_of(settings, live=True)
    miners = [it for it in MINERS for _ in range(settings.shards if views.of(it) else 1)]
    return ["ingest", *miners, *[MERGE] * (settings.shards > 1)]


async def start_role(role: str, settings: Settings, place: int = 0) -> Process:
    """Start a child that stops when its standard input is closed."""
    values = {name: as_written(getattr(settings, name)) for name in settings.model_fields_set}
    values["role"] = role
    if settings.metrics_port:
        values["metrics_port"] = settings.metrics_port + place
    command = sys.executable, "-P", "-m", f"{__package__}.child", role
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE)
    assert child.stdin
    child.stdin.write(json.dumps(values, default=str).encode() + b"\n")
    return child

"""`ebbmine reset`: forget all that a pipeline has read. Its source and its outputs stay."""

import asyncio
import shutil
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import for_code
from aiokafka.protocol.admin import DeleteGroupsRequest

from ...models.errors import EbbmineError
from ..apps.membership import SHORT_SESSION
from ..apps.state_folder import locked, worker_folders
from ..apps.supervisor import ROLES
from ..kafka.connection import connect
from ..kafka.groups import has_workers
from ..kafka.topics import MERGE, MINERS, Topics, group_name, partition_counts
from ..settings import Settings
from ..terminal import printable

WAIT_SECONDS = int(SHORT_SESSION) + 3
"""For killed workers' sessions to expire, and for deleted topics to go."""


def main(settings: Settings) -> None:
    asyncio.run(_reset(settings))


async def _reset(settings: Settings) -> None:
    names = Topics(settings.name)
    async with connect(settings) as admin:
        existing = await partition_counts(admin)
        own = names.batches, names.partials, *map(names.state, (*MINERS, MERGE))
        topics = [each for each in own if each in existing]
        known = {group for group, *_ in await admin.list_consumer_groups()}
        named = (group_name(settings.name, role) for role in (*ROLES, MERGE))
        groups = [group for group in named if group in known]
        folders = [folder for folder in worker_folders(settings) if folder.exists()]

        found = {"topic": topics, "consumer group": groups, "folder": list(map(str, folders))}
        for kind, things in found.items():
            for thing in things:
                print(kind, printable(thing))
        if not (topics or groups or folders):
            print(f"The pipeline {settings.name} has nothing to delete.")
        elif not settings.yes:
            print("Nothing was deleted. Add --yes to delete these.")
        else:
            await _check_stopped(admin, groups)
            # Offsets go first: were the batches to go and they to stay, messages would be skipped.
            for group in groups:
                await _delete_group(admin, group)
            await _delete_topics(admin, topics)
            for folder in folders:
                _delete_folder(folder)
            print("Deleted. The next run begins at its --start, by default the oldest message.")


async def _check_stopped(admin: AIOKafkaAdminClient, groups: list[str]) -> None:
    for _ in range(WAIT_SECONDS * 4):
        busy = [group for group in groups if await has_workers(admin, group)]
        if not busy:
            return
        await asyncio.sleep(0.25)
    raise EbbmineError(
        f"Stop the pipeline first: {', '.join(busy)} has workers. One that has just ended "
        "may count until its --session-timeout. Nothing was deleted"
    )


async def _delete_group(admin: AIOKafkaAdminClient, group: str) -> None:
    coordinator = await admin.find_coordinator(group)
    answer = await admin._send_request(DeleteGroupsRequest([group]), coordinator)
    _check("consumer group", answer.results)


async def _delete_topics(admin: AIOKafkaAdminClient, topics: list[str]) -> None:
    if topics:
        _check("topic", (await admin.delete_topics(topics)).topic_error_codes)
    for _ in range(WAIT_SECONDS * 20):
        if (await partition_counts(admin)).keys().isdisjoint(topics):
            return
        await asyncio.sleep(0.05)


def _check(kind: str, results: list[tuple[str, int]]) -> None:
    for name, code in results:
        if code:
            raise EbbmineError(f"Kafka would not delete {kind} {name}: {for_code(code).__name__}")


def _delete_folder(folder: Path) -> None:
    with locked(folder) as ours:
        if ours:  # Else it is in use by a pipeline of the same name on another cluster.
            shutil.rmtree(folder)

"""One role in this process, from start to exit."""

import asyncio
import gc
import logging
import os
import signal
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, NoReturn

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ...models.errors import EbbmineError, SettingsError
from ...models.index.device import Device
from ..cli import DONE, FAILED, REFUSED
from ..compiling import announce_compiling
from ..kafka.connection import connect
from ..kafka.topics import topics_of
from ..settings import Settings
from ..views import views_of
from . import cluster
from .apps import ingest_app, stateful_app
from .compile_once import compile_in_turns
from .faust_internals import PollingApp
from .library_logs import throttle_library_logs
from .membership import Membership
from .probes import serve_probes
from .producer import FaustProducer
from .roles import ingest_agent, merge_agent, mining_agent
from .state_folder import pipeline_folder, worker_folder
from .subscriptions import check_subscriptions
from .warm_up import warm_up
from .worker import Worker

log = logging.getLogger(__name__)

SAVE_SECONDS = 15
LEAVE_SECONDS = 1


def serve(settings: Settings, lifeline: int | None = None) -> NoReturn:
    """Run `settings.role` until a signal, a failure, or the end of the pipe `lifeline`.

    The process then exits on the spot. The state is safe whenever it ends, and Faust's own
    shutdown takes seconds, or hangs while the broker is away.
    """
    throttle_library_logs()
    announce_compiling()
    compile_in_turns()
    status, loop = FAILED, asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        loop.run_until_complete(_serve(settings, lifeline))
        status = DONE
    except EbbmineError as error:
        log.error("%s", error, exc_info=log.isEnabledFor(logging.DEBUG))
        status = REFUSED if isinstance(error, SettingsError) else FAILED
    except Exception:
        log.exception("The %s role failed", settings.role)
    finally:
        logging.shutdown()
        sys.stdout.flush()
        os._exit(status)


async def _serve(settings: Settings, lifeline: int | None) -> None:
    for question in views_of(settings, live=True).questions.values():
        if question.miner == settings.role:
            Device(question.device)  # Refuses cuda without a GPU before the group is disturbed.
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(connect(settings))
        found = await cluster.prepare(admin, settings)
        if settings.role == "ingest":
            member = Membership(settings)
            worker = _ingest_worker(settings, found, member, admin)
        else:
            changelog = found.known[topics_of(settings).state(settings.role)]
            folder = stack.enter_context(worker_folder(settings, changelog.id))
            tempfile.tempdir = str(pipeline_folder(settings))  # Panes spill beside the tables.
            member = Membership(settings, folder.parent)
            worker = _stateful_worker(settings, found, member, folder)
        if port := settings.metrics_port:
            probes = serve_probes(settings.metrics_host, port, worker.why_not_ready)
            await stack.enter_async_context(probes)
        asked = asyncio.create_task(_asked_to_stop(lifeline))
        # A first report must not wait for the compiler, nor the start for all that may follow.
        await _first([asyncio.create_task(asyncio.to_thread(warm_up, settings, 1)), asked])
        if asked.done():
            return
        Thread(target=warm_up, args=[settings], name="ebbmine-warm-up", daemon=True).start()
        # Else every few hundred records set off a walk over all that the imports made.
        gc.freeze()
        gc.set_threshold(200_000)

        work = [
            _run(worker.app),
            cluster.watch_topics(admin, found.known),
            _watch_group(worker, member, admin),
            *([worker.lag.watch(worker.app)] if port else []),
        ]
        try:
            await _first([worker.failure, *map(asyncio.create_task, work), asked])
            saving = asyncio.create_task(worker.stop())
            if not await _first([worker.failure, saving], SAVE_SECONDS):
                log.warning("No checkpoint was made in time. A restart goes on from the last one")
        finally:
            if not member.keeps_partitions:
                with suppress(TimeoutError, RuntimeError):  # After a crash, its loop may be closed.
                    await asyncio.wait_for(worker.app.consumer.leave_group(), LEAVE_SECONDS)
            if worker.failure.done():  # Faust may have stopped before it was told why.
                worker.failure.result()


def _ingest_worker(
    settings: Settings, found: cluster.Cluster, member: Membership, admin: AIOKafkaAdminClient
) -> Worker:
    producer = FaustProducer(ingest_app(settings, found.limits, member), found.limits, settings)
    agent = ingest_agent(settings, found.known, producer)
    # A rival on other topics may still have been starting when this worker first looked.
    admit = partial(check_subscriptions, admin, settings)
    return Worker(producer, agent, settings.source_topics, settings.role, admit)


def _stateful_worker(
    settings: Settings, found: cluster.Cluster, member: Membership, folder: Path
) -> Worker:
    app, topics = stateful_app(settings, found.limits, member, folder), topics_of(settings)
    producer = FaustProducer(app, found.limits, settings)
    if settings.role == "window" or settings.role == "fading":
        agent = mining_agent(settings.role, settings, producer, member.instance)
        return Worker(producer, agent, [topics.batches], settings.role)
    return Worker(producer, merge_agent(settings, producer), [topics.partials], settings.role)


async def _first(futures: list[asyncio.Future[Any]], seconds: float | None = None) -> bool:
    """Wait for any of them, and raise its error. False if none ends in time."""
    done, _ = await asyncio.wait(futures, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    for future in futures:
        if future in done:
            future.result()
    return bool(done)


async def _asked_to_stop(lifeline: int | None) -> None:
    loop, asked = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, asked.set)
    if lifeline is not None:
        loop.add_reader(lifeline, asked.set)
    await asked.wait()
    if lifeline is not None:
        loop.remove_reader(lifeline)


async def _run(app: PollingApp) -> NoReturn:
    await app.start()
    await app.wait_until_stopped()
    raise EbbmineError(f"Reading from Kafka failed: {app.crash_reason!r}") from app.crash_reason


async def _watch_group(worker: Worker, member: Membership, admin: AIOKafkaAdminClient) -> NoReturn:
    while True:
        await asyncio.sleep(cluster.WATCH_SECONDS)
        await member.note_state(worker.agent.stored, admin)
        await worker.app.consumer.keep_session(member.session)
        try:
            await worker.app.consumer.check_group()
        except KafkaError as error:
            if not error.retriable:
                raise EbbmineError(f"Kafka refused the group {member.group}: {error!r}") from None

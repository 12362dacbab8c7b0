"""`ebbmine` with mischief built in: python rigged_worker.py MISCHIEF[,MISCHIEF] run --role ..."""

import asyncio
import os
import signal
import sys
import time

from aiokafka.conn import AIOKafkaConnection
from aiokafka.producer.sender import SendProduceReqHandler

from ebbmine.pipeline import cli
from ebbmine.pipeline.apps import cluster, faust_internals
from ebbmine.pipeline.apps.producer import FaustProducer


def step_of(messages):
    """Which step of the protocol a delivery is."""
    first = messages[0]
    if not first.topic.endswith(".state"):
        return "batches" if first.topic.endswith(".batches") else "reports"
    if first.value is None:
        return "deletions"
    return "manifest" if first.key.endswith(b"/manifest") else "parts"


def interrupt(number, step):
    """Signal this process once, when it next reaches `step` after its first commit. A step of
    many messages is half done."""
    deliver, commit = FaustProducer.deliver, FaustProducer.commit
    commits, strikes = [], []

    def due(reached):
        return reached == step and commits and not strikes

    def strike():
        strikes.append(step)
        os.kill(os.getpid(), number)

    async def rigged_deliver(producer, messages):
        if messages and due(step_of(messages)):
            half = (len(messages) + 1) // 2
            await deliver(producer, messages[:half])
            strike()
            messages = messages[half:]
        await deliver(producer, messages)

    async def rigged_commit(producer, offsets):
        if due("all-but-commit"):
            strike()
        await commit(producer, offsets)
        commits.append(offsets)

    FaustProducer.deliver, FaustProducer.commit = rigged_deliver, rigged_commit


def die(step):
    interrupt(signal.SIGKILL, step)


def freeze(step):
    interrupt(signal.SIGSTOP, step)


def slow(seconds):
    """Each batch takes so much longer to mine."""
    from ebbmine.agents.mining.state import PlacedMiner

    take = PlacedMiner.take
    PlacedMiner.take = lambda *arguments: time.sleep(float(seconds)) or take(*arguments)


def slow_to_load(seconds):
    from ebbmine.agents import stateful

    load = stateful.newest_checkpoint
    stateful.newest_checkpoint = lambda table: time.sleep(float(seconds)) or load(table)


def restless(seconds):
    """SIGUSR1 makes it leave its group and come back so much later: two real rebalances, without
    the cost of a new process. It logs each generation that it joins."""
    consumer_class = faust_internals.PollingConsumer
    revoked, assigned = consumer_class.on_partitions_revoked, consumer_class.on_partitions_assigned
    absences, tasks = [], set()

    def leave(consumer):
        absences.append(float(seconds))
        tasks.add(task := asyncio.ensure_future(consumer.leave_group()))
        task.add_done_callback(tasks.discard)

    async def on_revoked(consumer, partitions):
        await revoked(consumer, partitions)
        await asyncio.sleep(max(absences, default=0))
        absences.clear()

    async def on_assigned(consumer, partitions, generation_id=0):
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, leave, consumer)
        print(f"joined generation {generation_id}", file=sys.stderr, flush=True)
        await assigned(consumer, partitions, generation_id)

    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    consumer_class.on_partitions_revoked = on_revoked
    consumer_class.on_partitions_assigned = on_assigned


def no_topic_ids():
    """Brokers seem to offer no Metadata request after version 7."""
    look_up = AIOKafkaConnection._do_version_lookup

    async def older(connection):
        await look_up(connection)
        connection._versions[3] = (0, 7)

    AIOKafkaConnection._do_version_lookup = older


def refused_until_signal():
    """Kafka seems to answer each write with NETWORK_EXCEPTION, until SIGUSR1."""
    handle, mended = SendProduceReqHandler.handle_response, []

    def refuse(handler, response):
        for _, partitions in () if mended else response.topics:
            partitions[:] = [(number, 13, *rest) for number, _, *rest in partitions]
        handle(handler, response)

    SendProduceReqHandler.handle_response = refuse
    signal.signal(signal.SIGUSR1, lambda *_: mended.append(True))


def blind():
    """It joins its group without a look at who is there."""
    cluster.check_before_joining = lambda *_: asyncio.sleep(0)


def unprotected():
    """Faust's own seeks and flow control, with aiokafka's position in place of our cursors."""
    consumer_class, thread_class = faust_internals.PollingConsumer, faust_internals._ConsumerThread
    set_cursors, fetch_from = consumer_class.seek_wait, thread_class.fetch_from

    async def seek_wait(consumer, partitions):
        await consumer._thread.seek_wait(partitions)
        await set_cursors(consumer, partitions)

    async def perform_seek(consumer):
        await consumer._thread.seek_to_committed()

    async def fetch_from_position(thread, cursors):
        consumer = thread._ensure_consumer()
        assigned = cursors.keys() & consumer.assignment()
        positions = {each: await consumer.position(each) for each in assigned}
        return await fetch_from(thread, positions or cursors)

    consumer_class.seek_wait, consumer_class.perform_seek = seek_wait, perform_seek
    thread_class.fetch_from = fetch_from_position
    del faust_internals.PollingApp.flow_control


if __name__ == "__main__":
    for mischief in sys.argv[1].split(","):
        name, *arguments = mischief.split(":")
        globals()[name](*arguments)
    sys.exit(cli.main(sys.argv[2:]))

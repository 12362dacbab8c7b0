"""What Faust needs in order to be fast and to lose nothing, and every use of its private names.

Faust spends some 70 µs on an event, so an agent here gets one event per poll, whose value is a
`Delivery`. Faust also drops fetched records in a rebalance, and resumes partitions before it seeks
them. So the consumer keeps a cursor for each partition, which only records that reach their queue
can move, and makes aiokafka's position agree with it before every fetch.
"""

import asyncio
import functools
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

import faust
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from aiokafka.protocol.group import LeaveGroupRequest
from faust.stores.rocksdb import RocksDBOptions, Store
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.utils.queues import FlowControlEvent

from ...agents.exchange import Assignment, Fetch, Partition, Poll
from ...models.errors import EbbmineError

POLL_SECONDS = 0.25
FRESH_MILLISECONDS = 2000
ANSWER_SECONDS = 5
ROCKSDB_OPTIONS: dict[str, Any] = {
    "block_cache_size": 2**23,
    "write_buffer_size": 2**24,
    "max_open_files": 256,
}


class Delivery(NamedTuple):
    epoch: int
    """It counts only while this is the consumer's epoch."""
    poll: Poll


class FetchWait(NamedTuple):
    """The broker answers a fetch when it has so many bytes, or after so long."""

    least_bytes: int
    longest_wait_ms: int


class RawSchema(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Any, **options: Any) -> Any:
        return message.value


class StoredTable:
    """A partition of a RocksDB store, which Faust would read only while handling an event.

    Listing its keys takes a pass over all of it, so they stay as they were first listed.
    """

    def __init__(self, database: Any) -> None:
        self._database = database
        self._keys: list[bytes] | None = None

    @classmethod
    def open(cls, path: Path) -> "StoredTable":
        return cls(RocksDBOptions(**ROCKSDB_OPTIONS).open(path))

    def keys(self) -> list[bytes]:
        if self._keys is None:
            every = self._database.keys()
            self._keys = [key for key in every if key != Store.offset_key]
        return self._keys

    def get(self, key: bytes, /) -> bytes | None:
        value: bytes | None = self._database.get(key)
        return value


class _BareRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """Gives records as they were parsed. Copying each to a `ConsumerRecord` costs twice as much."""

    def __iter__(self) -> Any:
        return self._records_iterator

    def _consumer_record(self, tp: Any, record: Any) -> Any:
        return record


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    """Its own methods run on its own loop, through `call_thread`."""

    app: "PollingApp"
    _joins_anew = False

    def _create_worker_consumer(self, transport: Any) -> Any:
        fetcher.PartitionRecords = _BareRecords  # A worker's process has no other consumer by now.
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # Faust offers this only with exactly_once.
        consumer._auto_offset_reset = "none"  # Anything else skips lost offsets in silence.
        consumer._fetch_min_bytes, consumer._fetch_max_wait_ms = self.app.fetch_wait
        return consumer

    async def fetch_from(self, cursors: Mapping[TP, int]) -> list[Fetch]:
        consumer = self._ensure_consumer()
        assignment = consumer._subscription.subscription.assignment
        if not (assignment and assignment.active and assignment.tps >= cursors.keys()):
            await asyncio.sleep(POLL_SECONDS)
            return []
        states = {each: assignment.state_value(each) for each in cursors}
        for each, state in states.items():
            if not state.has_valid_position or state.position != cursors[each]:
                consumer.seek(TopicPartition(*each), cursors[each])
        try:
            limit = consumer._max_poll_records
            fetched = await self._fetch_records(consumer, set(cursors), POLL_SECONDS, limit)
        except NoOffsetForPartitionError:  # A rebalance came first, and the next fetch will seek.
            return []
        except OffsetOutOfRangeError as error:
            # An empty fetch that starts in the wrong place: the agent decides what that means.
            firsts = await consumer.beginning_offsets(list(error.args[0]))
            return [Fetch(Partition(*each), at, at, [], 0, False) for each, at in firsts.items()]
        if not assignment.active:
            return []
        now, fetches = time.time() * 1000, []
        for each, state in states.items():
            end, heard = state.position, state.timestamp is not None
            drained = (
                heard and now - state.timestamp < FRESH_MILLISECONDS and end >= state.highwater
            )
            waiting = max(0, state.lso - end) if heard else 0
            records = fetched.get(each, [])
            fetches.append(Fetch(Partition(*each), cursors[each], end, records, waiting, drained))
        return fetches

    async def bounds(self, partitions: list[TopicPartition]) -> list[tuple[int, int | None]]:
        consumer = self._ensure_consumer()
        firsts = await consumer.beginning_offsets(partitions)
        return [(firsts[each], await consumer.committed(each)) for each in partitions]

    async def ends(self, partitions: list[Partition]) -> dict[Partition, int]:
        asking = self._ensure_consumer().end_offsets([TopicPartition(*each) for each in partitions])
        ends = await asyncio.wait_for(asking, ANSWER_SECONDS)
        return {Partition(*each): end for each, end in ends.items()}

    async def commit_if_owner(self, offsets: Mapping[Partition, int]) -> None:
        with suppress(CommitFailedError, IllegalStateError):
            await self._ensure_consumer().commit(
                {TopicPartition(*each): offset for each, offset in offsets.items()}
            )

    async def check_group(self) -> None:
        self._ensure_consumer()._coordinator.check_errors()

    async def leave_group(self) -> None:
        coordinator = self._ensure_consumer()._coordinator
        if coordinator.generation > 0:  # aiokafka's own method lets no static member leave.
            request = LeaveGroupRequest(coordinator.group_id, coordinator.member_id)
            with suppress(KafkaError):
                await coordinator._send_req(request)
        coordinator.reset_generation()

    async def keep_session(self, seconds: float) -> None:
        coordinator = self._ensure_consumer()._coordinator
        if coordinator._session_timeout_ms != (wanted := int(1000 * seconds)):
            coordinator._session_timeout_ms, self._joins_anew = wanted, True
            coordinator.request_rejoin()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await super().on_partitions_revoked(revoked)
        if self._joins_anew:  # Only now, since the last checkpoint's commit needs the old id.
            self._joins_anew = False
            self._ensure_consumer()._coordinator.reset_generation()


class PollingConsumer(driver.Consumer):
    _thread: _ConsumerThread
    app: "PollingApp"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.epoch = 0
        """Goes up whenever cursors are set or dropped, which voids what is under way."""
        self._cursors: dict[TP, int] = {}
        self._sources: tuple[int, list[TP]] | None = None

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._sources, self._cursors = None, {}
        self.epoch += 1
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._sources = generation_id, [tp for tp in assigned if not self._is_changelog_tp(tp)]
        await super().on_partitions_assigned(assigned, generation_id)

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        self._cursors |= partitions
        self.epoch += 1
        for each in partitions:
            self._read_offset.pop(each, None)  # Faust would drop all records before it.

    async def perform_seek(self) -> None:
        """Faust's seek to the committed offsets. The agent's state says where to go on."""

    def on_buffer_full(self, tp: TP) -> None:
        """Faust's would sleep for a second, and the full queue blocks already."""

    async def verify_all_partitions_active(self) -> None:
        """Faust's watchdog goes by acks, and the agents commit for themselves."""

    async def _getmany(self, active_partitions: Any, timeout: float) -> dict[TP, list[Any]]:
        epoch, paused = self.epoch, self.app.paused()
        cursors = {
            each: offset
            for each, offset in self._cursors.items()
            if each in active_partitions and Partition(*each) not in paused
        }
        if not cursors or not self.flow_active:  # To aiokafka, no partitions means all.
            await asyncio.sleep(0.02)
            return {}
        fetches = await self._thread.call_thread(self._thread.fetch_from, cursors)
        if epoch != self.epoch or not self.flow_active:
            return {}
        self._cursors |= {TP(*fetch.source): fetch.end for fetch in fetches}
        records = {
            TP(*fetch.source): [
                _record(fetch.source, each.offset, each.key, each.value) for each in fetch.records
            ]
            for fetch in fetches
            if fetch.records and self._is_changelog_tp(fetch.source)
        }
        if ours := [fetch for fetch in fetches if not self._is_changelog_tp(fetch.source)]:
            delivery = Delivery(epoch, Poll(time.time_ns() // 10**6, ours))
            records[TP(*ours[0].source)] = [_record(ours[0].source, 0, None, delivery)]
        return records

    async def assignments(self) -> dict[Partition, Assignment] | None:
        """None unless the tables have caught up with the current assignment."""
        recovery: Any = self.app.tables.recovery  # type: ignore[attr-defined]
        if self._sources is None or recovery.signal_recovery_start.is_set():
            return None
        generation, sources = self._sources
        if generation != recovery._generation_id:
            return None
        tables = [self._table(each.partition) for each in sources]
        partitions = [TopicPartition(*each) for each in sources]
        bounds = await self._thread.call_thread(self._thread.bounds, partitions)
        return {
            Partition(*source): Assignment(first, committed, table)
            for source, (first, committed), table in zip(sources, bounds, tables, strict=True)
        }

    def _table(self, partition: int) -> StoredTable:
        stores: list[Any] = [table.data for table in self.app.tables.values()]
        return StoredTable(stores[0]._db_for_partition(partition) if stores else {})

    async def end_offsets(self, partitions: list[Partition]) -> dict[Partition, int]:
        ends: dict[Partition, int] = await self._thread.call_thread(self._thread.ends, partitions)
        return ends

    async def commit_offsets(self, offsets: Mapping[Partition, int]) -> None:
        await self._thread.call_thread(self._thread.commit_if_owner, offsets)

    async def check_group(self) -> None:
        """Raise what the group's coordinator has refused. Faust would wait for ever."""
        if self._thread._method_queue:
            await self._thread.call_thread(self._thread.check_group)

    async def keep_session(self, seconds: float) -> None:
        """To change it, a static member joins again, which disturbs no other."""
        if self._thread._method_queue:
            await self._thread.call_thread(self._thread.keep_session, seconds)

    async def leave_group(self) -> None:
        """Spares the other workers the wait for this one's session to expire."""
        if self._thread._method_queue:
            await self._thread.call_thread(self._thread.leave_group)


def _record(source: Partition, offset: int, key: bytes | None, value: object) -> Any:
    return ConsumerRecord(*source, offset, 0, 0, key, value, None, 0, 0, ())


class _Transport(driver.Transport):
    Consumer = PollingConsumer


class _KeepingFlowControl(FlowControlEvent):
    def resume(self) -> None:
        # Resuming empties every queue, and recovery does it while records flow.
        if not self.is_active():
            super().resume()


class QuickTableManager(TableManager):
    async def on_start(self) -> None:
        """Faust's own first sleeps for a second, in case more tables are yet to be declared."""
        await self._update_channels()
        await self.recovery.start()


class CheckedTable(faust.Table[bytes, bytes]):
    """Where RocksDB cannot write, Faust would only log it, and keep later records in memory."""

    def apply_changelog_batch(self, batch: Any) -> None:
        with self._stopping_on_failure():
            super().apply_changelog_batch(batch)

    async def on_rebalance(self, *arguments: Any, **options: Any) -> None:
        with self._stopping_on_failure():
            await super().on_rebalance(*arguments, **options)

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # RocksDB's errors have no class of their own.
            cast(PollingApp, self.app).fail(
                EbbmineError(
                    f"Cannot write the state to {self.app.conf.datadir}: {error}. Nothing is lost. "
                    "Free some space there, or choose another --state-dir, and start again"
                )
            )
            raise


class PollingApp(faust.App):
    """It takes one agent of concurrency 1, on a topic with `RawSchema` and no acks."""

    consumer: PollingConsumer
    fetch_wait: FetchWait
    paused: Callable[[], frozenset[Partition]]
    fail: Callable[[Exception], None]

    @functools.cached_property
    def flow_control(self) -> FlowControlEvent:
        return _KeepingFlowControl()

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _init_fixups(self) -> list[Any]:
        return []  # One would set up Django wherever DJANGO_SETTINGS_MODULE is set.

    def _create_directories(self) -> None:
        """Ingest needs none, and a store makes its own."""

"""The Faust app of each role. Few of Faust's defaults are safe, so each that matters is set."""

from pathlib import Path
from typing import Any

from ..kafka.configs import MessageLimits
from ..kafka.connection import faust_options
from ..kafka.topics import MERGE, Topics
from ..settings import Settings
from ..views import views_of
from .faust_internals import ROCKSDB_OPTIONS, CheckedTable, FetchWait, PollingApp, QuickTableManager
from .membership import Membership

_BUFFERED_POLLS, _MOST_SCALE = 8, 4
# A small fetch costs every role more than its rows do, since each looks up all its item names.
# So ingest gathers messages for a moment, and for longer if reports are far apart anyway.
_SHORT_WAIT, _LONG_WAIT = FetchWait(2**18, 100), FetchWait(2**19, 500)
_LONG_STEP = 30_000  # Milliseconds.


def ingest_app(settings: Settings, limits: MessageLimits, member: Membership) -> PollingApp:
    # A miner looks up each batch's names anew, so a shard's batches should be no smaller.
    scale = min(settings.shards, _MOST_SCALE)
    sizes = {"broker_max_poll_records": 25_000 * scale, "consumer_max_fetch_size": 2**20 * scale}
    app = _app(settings, limits, member, **sizes, stream_buffer_maxsize=_BUFFERED_POLLS // scale)
    steps = (question.step for question in views_of(settings, live=True).questions.values())
    rare = all(step.timed and step.length >= _LONG_STEP for step in steps)
    app.fetch_wait = _LONG_WAIT if rare else _SHORT_WAIT
    return app


def stateful_app(
    settings: Settings, limits: MessageLimits, member: Membership, folder: Path
) -> PollingApp:
    datadir = str(folder).replace("{", "{{").replace("}", "}}")  # Faust takes it as a template.
    records = 2048 if settings.role == MERGE else 16  # A round has one for each group and shard.
    app = _app(
        settings,
        limits,
        member,
        broker_max_poll_records=records,
        stream_buffer_maxsize=_BUFFERED_POLLS,
        store="rocksdb://",
        datadir=datadir,
    )
    app.fetch_wait = FetchWait(1, 250)
    changelog = app.topic(
        Topics(settings.name).state(settings.role),
        key_serializer="raw",
        value_serializer="raw",
        acks=False,
        allow_empty=True,
    )
    # Checkpoints are written to the changelog alone. With a buffer of one record RocksDB follows
    # it as it grows, and so never holds what Kafka has not.
    app.Table(
        "state",
        key_type=bytes,
        value_type=bytes,
        changelog_topic=changelog,
        recovery_buffer_size=1,
        options=dict(ROCKSDB_OPTIONS),
    )
    return app


def _app(
    settings: Settings, limits: MessageLimits, member: Membership, **options: Any
) -> PollingApp:
    session = member.session
    return PollingApp(
        member.group,
        **faust_options(settings),
        **options,
        env={},  # Else it obeys common variables of other programs, such as BROKER_URL.
        Table=CheckedTable,
        TableManager=QuickTableManager,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        key_serializer="raw",
        value_serializer="raw",
        broker_client_id="ebbmine",
        broker_session_timeout=session,
        broker_heartbeat_interval=min(session / 6, 3),
        broker_request_timeout=max(session, 60) + 30,
        canonical_url="http://ebbmine",  # Faust checks it against the last instance's.
        consumer_group_instance_id=member.instance,
        consumer_metadata_max_age_ms=10_000,
        producer_acks=-1,  # All replicas in sync.
        producer_compression_type=settings.codec,
        producer_max_batch_size=2**18,
        producer_max_request_size=limits.request,
        producer_request_timeout=40,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
    )

"""The agent of each role, made from the settings. Nothing here knows of Faust."""

from collections.abc import Mapping

from ...agents.batches import LARGEST_BATCH, SourceTopic
from ...agents.exchange import Agent, Message, Producer
from ...agents.ingest.agent import IngestAgent, IngestPlan
from ...agents.mining.agent import MiningAgent, MiningPlan
from ...models.data.quantities import milliseconds
from ...models.miner import Miner
from ...models.report import Report
from ...models.settings import MinerName
from ...models.windows.sessions import Sessions
from ..kafka.topics import Topics
from ..reading.messages import MessageReader
from ..settings import Settings
from ..writing.events import encode_events
from .layout import layout_of


def ingest_agent(settings: Settings, known: Mapping[str, SourceTopic], producer: Producer) -> Agent:
    """`known` has the source topics and the batches topic, and may change as they grow."""

    topics = Topics(settings.name)
    batches = known[topics.batches]
    plan = IngestPlan(
        read=MessageReader(settings).read,
        layout=layout_of(settings, batches),
        topics=lambda: {name: known[name] for name in settings.source_topics},
        batches_topic=topics.batches,
        batch_partitions=batches.partitions,
        dead_letter_topic=topics.dead_letter,
        idle_after=milliseconds(settings.idle_after),
        accept_loss=settings.accept_loss,
    )
    return IngestAgent(plan, producer)


def make_miner(name: MinerName, settings: Settings) -> Miner:
    assert settings.session_gap, "with_run_defaults comes first"
    return Miner(
        name, settings, Sessions(settings.session_gap, settings.grace, settings.max_basket)
    )


def mining_agent(miner: MinerName, settings: Settings, producer: Producer) -> Agent:

    topics = Topics(settings.name)
    room = min(map(producer.room, topics.outputs))

    def encode(report: Report) -> list[Message]:
        key = (report.group or "").encode()  # With no key at all, Kafka would scatter them.
        events = encode_events(report, settings, min(LARGEST_BATCH, room), room)
        return [Message(topics.output(miner, kind), data, key) for kind, data in events]

    plan = MiningPlan(
        miner,
        lambda: make_miner(miner, settings),
        settings.accept_loss,
        encode,
        changelog_topic=topics.state(miner),
        checkpoint_every=milliseconds(settings.checkpoint_every),
        idle_after=milliseconds(settings.idle_after),
    )
    return MiningAgent(plan, producer)

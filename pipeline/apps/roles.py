"""The agent of each role, made from the settings. Nothing here knows of Faust."""

from collections.abc import Callable, Mapping
from functools import partial

from ...agents.batches import LARGEST_BATCH, SourceTopic
from ...agents.exchange import Agent, Message, Partition, Producer
from ...agents.ingest.agent import IngestAgent, IngestPlan
from ...agents.merging.agent import MergedPartition, MergePlan
from ...agents.mining.agent import MinedPartition, MiningPlan
from ...agents.mining.recommendations import RecommendationPlan
from ...agents.mining.shard import ShardPlan
from ...agents.mining.state import ViewPlan
from ...agents.stateful import CheckpointPlan, StatefulAgent
from ...models.data.quantities import milliseconds
from ...models.miner import SessionLimits
from ...models.question import MinerName
from ...models.report import Report
from ..kafka.topics import MERGE, MINERS, topics_of
from ..reading.messages.reader import MessageReader
from ..settings import Settings
from ..views import views_of
from ..writing.events import encode_answers, encode_events
from ..writing.headers import headers_of
from ..writing.recommendations import recommendation_events
from .layout import layout_of


def ingest_agent(settings: Settings, known: Mapping[str, SourceTopic], producer: Producer) -> Agent:
    """`known` has the source topics and the batches topic, and may change as they grow."""
    topics, views = topics_of(settings), views_of(settings, live=True)
    batches = known[topics.batches]
    plan = IngestPlan(
        read=MessageReader(views.reading, views.conditions).read,
        layout=layout_of(views.reading, batches),
        kept=views.reading.keep_field,
        keys_by_topic=not settings.key_field,
        topics=lambda: {name: known[name] for name in settings.source_topics},
        batches_topic=topics.batches,
        batch_partitions=batches.partitions,
        sharded=settings.shards > 1,
        dead_letter_topic=topics.dead_letter,
        idle_after=milliseconds(settings.idle_after),
        grace=min(milliseconds(each.grace) for each in views.questions.values()),
        accept_loss=settings.accept_loss,
    )
    return IngestAgent(plan, producer)


def view_plan(miner: MinerName, settings: Settings) -> ViewPlan:
    assert settings.session_gap, "with_run_defaults comes first"
    views = views_of(settings, live=True)
    kept = {view: views.kept_for(question) for view, question in views.questions.items()}
    sessions = SessionLimits(settings.session_gap, settings.max_basket)
    return ViewPlan(views.of(miner), kept, sessions, settings.accept_loss)


def mining_agent(
    miner: MinerName, settings: Settings, producer: Producer, instance: str | None = None
) -> Agent:
    plan = MiningPlan(
        miner,
        view_plan(miner, settings),
        _encoder(settings, producer),
        _recommendation_plan(miner, settings),
        dead_letter_topic=topics_of(settings).dead_letter,
        idle_after=milliseconds(settings.idle_after),
        sharding=_shard_plan(miner, settings, producer) if settings.shards > 1 else None,
    )
    checkpoints = _checkpoint_plan(miner, settings, instance)
    return StatefulAgent(checkpoints, producer, partial(MinedPartition, plan))


def merge_agent(settings: Settings, producer: Producer) -> Agent:
    views = list(map(views_of(settings, live=True).of, MINERS))
    plan = MergePlan(views, settings.shards, _encoder(settings, producer))
    checkpoints = _checkpoint_plan(MERGE, settings)
    return StatefulAgent(checkpoints, producer, partial(MergedPartition, plan))


def _checkpoint_plan(role: str, settings: Settings, instance: str | None = None) -> CheckpointPlan:
    return CheckpointPlan(
        role if role == MERGE else f"{role} miner",
        topics_of(settings).state(role),
        milliseconds(settings.checkpoint_every),
        settings.accept_loss,
        instance,
    )


def _recommendation_plan(miner: MinerName, settings: Settings) -> RecommendationPlan:
    topics, views = topics_of(settings), views_of(settings, live=True).of(miner)
    wanted = [view for view, question in views.items() if question.recommend]
    return RecommendationPlan(
        {view: topics.output(view, "recommendations") for view in wanted},
        [view for view in wanted if views[view].group_by],
        recommendation_events,
    )


def _shard_plan(miner: MinerName, settings: Settings, producer: Producer) -> ShardPlan:
    partials = Partition(topics_of(settings).partials, MINERS.index(miner))
    room = min(LARGEST_BATCH, producer.room(partials.topic))
    encode = _encoder(settings, producer, sample=1 / settings.shards)
    return ShardPlan(settings.shards, bool(settings.weight_field), partials, room, encode)


def _encoder(
    settings: Settings, producer: Producer, sample: float | None = None
) -> Callable[[Report], list[Message]]:
    """Given a `sample`, it is for a shard, which leaves the itemsets to the merge."""
    topics, questions = topics_of(settings), views_of(settings, live=True).questions
    headers = {view: headers_of(each) for view, each in questions.items()}
    room = min(map(producer.room, topics.outputs))
    room -= max(Message("", b"", headers=each).size for each in headers.values())
    sizes = min(LARGEST_BATCH, room), room

    def encode(report: Report) -> list[Message]:
        key = (report.group or "").encode()  # With no key at all, Kafka would scatter them.
        if sample:
            events = encode_answers(report, *sizes, sample)
        else:
            events = encode_events(report, report.settings, *sizes)
        return [
            Message(topics.output(report.view, kind), data, key, headers=headers[report.view])
            for kind, data in events
        ]

    return encode

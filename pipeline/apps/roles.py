"""The agent of each role, made from the settings. Nothing here knows of Faust."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...agents.batches import LARGEST_BATCH, SourceTopic
from ...agents.exchange import Agent, Message, Outlet
from ...models.quantities import milliseconds
from ..kafka.topics import Topics
from ..reading.settings import RecordSettings
from ..settings import Settings, check, dashed

if TYPE_CHECKING:
    from ...models.report import MinerName, Report

FREE_TO_CHANGE = {"session_gap", "time_format", "max_basket", "max_ahead"}
"""The other record settings decide what a row means, and cannot change under stored state."""


def with_run_defaults(settings: Settings) -> Settings:
    """A topic has no end, so `run` always has both clocks."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    defaults: dict[str, object] = {"changes": True, "session_gap": "30m"}
    if not settings.window:
        defaults |= {"window": "1h", "slide": "1m"}
    if not settings.fades:
        defaults |= {"half_life": "10m", "every": "1m"}
    return check(Settings, defaults | {k: v for k, v in given.items() if v is not None}, {})


def layout_of(settings: Settings, batches: SourceTopic) -> dict[str, str]:
    """Worded for the message that refuses a change."""
    layout = {
        "The id of the batches topic": batches.id,
        "The batches topic's number of partitions": str(batches.partitions),
    }
    for name in sorted(RecordSettings.model_fields.keys() - FREE_TO_CHANGE):
        match getattr(settings, name):
            case tuple(fields) if fields:
                layout[f"--{dashed(name)}"] = ",".join(sorted(fields))
            case dict(bins) if bins:
                layout[f"--{dashed(name)}"] = str(dict(sorted(bins.items())))
            case value if value:
                layout[f"--{dashed(name)}"] = str(value)
    return layout


def ingest_agent(settings: Settings, known: Mapping[str, SourceTopic], outlet: Outlet) -> Agent:
    """`known` has the source topics and the batches topic, and may change as they grow."""
    from ...agents.ingest import IngestAgent, IngestPlan
    from ..reading.messages import MessageReader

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
    return IngestAgent(plan, outlet)


def mining_agent(miner: "MinerName", settings: Settings, outlet: Outlet) -> Agent:
    # Imported here, so that ingest never loads numba.
    from ...agents.mining import MiningAgent, MiningPlan
    from ...agents.stream import StreamPlan
    from ..writing.events import encode_events

    topics = Topics(settings.name)

    def encode(report: "Report") -> list[Message]:
        key = (report.group or "").encode()  # With no key at all, Kafka would scatter them.
        events = encode_events(report, settings, LARGEST_BATCH)
        return [Message(topics.output(miner, kind), data, key) for kind, data in events]

    assert settings.session_gap, "with_run_defaults comes first"
    plan = MiningPlan(
        StreamPlan(
            miner, settings, settings.session_gap, settings.max_basket, settings.accept_loss
        ),
        encode,
        changelog_topic=topics.state(miner),
        checkpoint_every=milliseconds(settings.checkpoint_every),
        idle_after=milliseconds(settings.idle_after),
    )
    return MiningAgent(plan, outlet)

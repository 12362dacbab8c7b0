"""What must stay the same for as long as a pipeline keeps its state."""

from ...agents.batches import SHARDS, SourceTopic
from ..reading.settings import RecordSettings
from ..settings import Settings, dashed

BATCHES_ID = "The id of the batches topic"
FREE_TO_CHANGE = {
    "session_gap",
    "time_format",
    "time_zone",
    "max_basket",
    "max_ahead",
    "keep_field",
}
"""The other record settings decide what a row means, and cannot change under stored state."""


def layout_of(settings: Settings, batches: SourceTopic) -> dict[str, str]:
    """Worded for the message that refuses a change."""
    layout = {
        BATCHES_ID: batches.id,
        "The batches topic's number of partitions": str(batches.partitions),
    }
    layout |= {SHARDS: str(settings.shards)} if settings.shards > 1 else {}
    for name in sorted(RecordSettings.model_fields.keys() - FREE_TO_CHANGE):
        match getattr(settings, name):
            case tuple(fields) if fields:
                layout[f"--{dashed(name)}"] = ",".join(sorted(fields))
            case dict(bins) if bins:
                layout[f"--{dashed(name)}"] = str(dict(sorted(bins.items())))
            case value if value:
                layout[f"--{dashed(name)}"] = str(value)
    return layout

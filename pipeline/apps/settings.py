"""The settings of a running pipeline."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, PlainValidator

from ...models.data.quantities import parse_duration, parse_moment
from ...models.question import Duration, setting

Role = Literal["all", "ingest", "window", "fading", "merge"]
Start = Literal["earliest", "latest"] | datetime | timedelta


def _in_kafkas_range(timeout: timedelta) -> timedelta:
    if not timedelta(seconds=1) <= timeout <= timedelta(minutes=30):
        raise ValueError("must be from 1s to 30m")
    return timeout


def _parse_start(value: object) -> Start:
    if value in ("earliest", "latest"):
        return "earliest" if value == "earliest" else "latest"
    with suppress(ValueError):
        return parse_duration(value)
    with suppress(ValueError):
        return parse_moment(value)
    raise ValueError(
        "must be earliest, latest, a time such as 2024-03-01T12:00Z, or a length ago such as 6h"
    )


class RunSettings(BaseModel):
    """Which part of the pipeline a process is, and how it keeps its state."""

    role: Role = setting("all", "The part of the pipeline to run.")
    start: Annotated[Start, PlainValidator(_parse_start)] = setting(
        "earliest",
        "Where a new pipeline begins: earliest, latest, a time in ISO 8601, or a length ago.",
    )
    state_dir: Path | None = setting(
        None,
        "Folder for the miners' copy of their state, and the dashboard's index. "
        "Default: in the user's state folder.",
    )
    idle_after: Duration = setting("5s", "When a drained partition stops holding time back.")
    batch_partitions: Annotated[int, Field(ge=1, le=1024)] | None = setting(
        None,
        "Partitions of the batches topic when it is made: the most workers that a miner can use. "
        "Default: 1, or 4 with group-by.",
    )
    shards: Annotated[int, Field(ge=1, le=256)] = setting(
        1, "Spread the stream over this many workers of each miner, whose results are merged."
    )
    checkpoint_every: Duration = setting("10s", "Time between a miner's checkpoints.")
    session_timeout: Annotated[Duration, AfterValidator(_in_kafkas_range)] | None = setting(
        None,
        "How long a silent worker keeps its partitions. Default: 10s, or 45s with a large state.",
    )
    accept_loss: bool = setting(
        False, "Go on, with an error in the log, where messages or state are found to be gone."
    )
    metrics_port: Annotated[int, Field(ge=1, le=65000)] | None = setting(
        None,
        "Port for /metrics, /live and /ready. With role all, ingest takes it and the other "
        "workers take those that follow. Default: none.",
    )
    metrics_host: str = setting("127.0.0.1", "Address on which metrics-port listens.")
    yes: bool = setting(False, "Let reset delete what it lists.")

"""The settings of the dashboard's index, and of trends."""

from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, ByteSize, Field, SecretStr

from ...models.question import Conditions, Duration, setting

UNTIL_READ = {"value_field": "the history's own"}
"""A placeholder, so that `rank value` is not refused before the stored settings replace it."""
MOST_BUCKETS = 10_000


class HistorySettings(BaseModel):
    history_size: ByteSize = setting("4GiB", "The most disk that the index takes. 0 keeps none.")
    history_age: Duration = setting("7d", "How long after they were read rows leave the index.")
    ask_timeout: Duration = setting("30s", "How long a question to the dashboard may take.")
    token: Annotated[SecretStr, Field(min_length=1)] | None = setting(
        None,
        "What questions must bear, and beyond loopback they need one. "
        "Prefer EBBMINE_TOKEN: other users can see flags.",
    )


class TrendSettings(BaseModel):
    item: Conditions = setting(
        (), "Follow the records that meet this item or condition. Repeatable."
    )
    holding: Conditions = setting(
        (), "Keep the baskets with this item, or with !ITEM those without. Repeatable."
    )
    buckets: Annotated[int, Field(ge=1, le=MOST_BUCKETS)] = setting(
        60, "How many steps a trend has."
    )
    bucket: Annotated[Duration, Field(ge=timedelta(milliseconds=1))] | None = setting(
        None, "The length of a step, in place of buckets. Steps then start at round times."
    )

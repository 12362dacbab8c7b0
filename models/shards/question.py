"""A question as each shard answers it, and which questions shards cannot answer."""

from collections.abc import Iterator
from typing import Any

from ..question import Question

FAINT = 1e-12
"""A group with less density than this changes no merged support by a digit that is compared."""


class ShardQuestion(Question):
    """The rules of `whole` are left to the merge. Only the first shard looks for changes."""

    whole: Question
    shards: int
    first: bool
    weighted: bool
    """Whether a row may stand for several transactions."""

    @classmethod
    def of(cls, whole: Question, shard: int, shards: int, weighted: bool) -> "ShardQuestion":
        values: dict[str, Any] = {name: getattr(whole, name) for name in Question.model_fields}
        values |= {
            "min_support": whole.least_share or None,
            "min_count": -(-whole.least_count // shards) or None,
            "rules": False,
            "changes": whole.changes and not shard,
        }
        return cls.model_construct(
            **values, whole=whole, shards=shards, first=not shard, weighted=weighted
        )

    @property
    def gives_differences(self) -> bool:
        return self.first and super().gives_differences

    def least_reported(self, group: str | None) -> float:
        """A shard cannot know what the others have, so it tells of all that it has itself."""
        return FAINT


def unserved_by_shards(question: Question) -> Iterator[str]:
    """The settings whose answers cannot be merged, each with the reason."""
    if not question.step.timed:
        clock = "decay" if question.decay else "half-life" if question.fades else "window"
        yield f"--{clock} in transactions, which no shard can count alone. Give a time, such as 1h"
    if question.search == "genetic":
        yield "--search genetic, which gives no bound on what it leaves out"
    if question.examples:
        yield "--examples, since the merge has no offsets. Ask history for them"
    if question.recommend:
        yield "--recommend, which needs every pair, however rare"
    if question.value_field:
        yield "--value-field, since a shard does not know the values of what others list"

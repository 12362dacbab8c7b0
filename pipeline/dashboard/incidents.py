"""A view's incidents, as the timeline marks them."""

from typing import Any

from ..live.latest import Answers
from ..writing.schema import ChangeEvent, Envelope


def incidents(answers: Answers) -> list[dict[str, Any]]:
    """A mark for each, named by its first change of a rate, or else by its first.

    They come in the order in which they get room: those of a rate, and then the newest.
    """
    leaders: dict[str, ChangeEvent] = {}
    oldest_first = [change for _, change in reversed(answers.changes)]
    for change in sorted(oldest_first, key=lambda each: not each.target):
        leaders.setdefault(change.incident, change)
    marks = (_mark(change, answers) for change in reversed(leaders.values()))
    return sorted((each for each in marks if each["start"]), key=lambda each: not each["target"])


def _mark(change: ChangeEvent, answers: Answers) -> dict[str, Any]:
    ended = answers.ends.get(change.incident)
    return {
        "id": change.incident,
        "segment": change.segment,
        "target": change.target,
        "change": change.change,
        "rising": change.is_rise,
        "start": _time(change.start, change),
        "end": ended and _time(ended.end, ended),
    }


def _time(place: int | str | None, event: Envelope) -> str | None:
    """A window of transactions gives positions. The nearest time is then when that was told."""
    return place if isinstance(place, str) else event.time

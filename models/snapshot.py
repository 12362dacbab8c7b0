"""A miner's whole state as named parts, in MessagePack. Most parts are written only once."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct

from .data.names import normal_name
from .data.quantities import parse_span
from .data.transactions import Transactions
from .errors import EbbmineError, SettingsError
from .miner import Miner, SessionLimits
from .question import Question
from .store.codec import decoder_of, encode_with_arrays
from .store.journal import Part
from .windows.budget import spill_to_fit
from .windows.clock import EventClock
from .windows.scheduler import Counters

FORMAT = 2


class _MinerHead(Struct):
    format: int
    bases: dict[str, dict[str, str]]
    """By view: the settings that its panes and its progress were made under."""
    counters: Counters
    first_open: int
    journal: bytes
    clock: EventClock | None = None
    opening: list[Transactions] | None = None


class _Note(Struct, array_like=True):
    """What the journal says of a group."""

    position: int
    progress: dict[str, Raw]


def snapshot(miner: Miner) -> tuple[dict[str, Part], list[str]]:
    """The parts that are new since the last snapshot, and the names of all that are needed."""
    scheduler, encode = miner.scheduler, msgspec.msgpack.encode
    notes = {
        series.group: encode(
            (series.position, {each.view: each.progress_of(series) for each in scheduler.windows})
        )
        for series in scheduler.gather()
    }
    written = miner.segments.write(scheduler.store, notes)
    bases = {view: _basis(settings) for view, settings in miner.views.items()}
    head = _MinerHead(FORMAT, bases, scheduler.counters, scheduler.first_open, written.head)
    if miner.clock.events:
        head.clock, head.opening = miner.clock, miner.opening
    snapshots = {"miner": written._replace(head=encode_with_arrays(head))}
    if miner.sessions is not None:
        snapshots["sessions"] = miner.sessions.snapshot()
    if scheduler.store.keys:
        snapshots["keys"] = scheduler.store.keys.snapshot()
    parts: dict[str, Part] = {}
    needed = []
    for name, (top, fresh, live) in snapshots.items():
        parts |= {name: top} | {f"{name}.{number}": data for number, data in fresh.items()}
        needed += [name, *(f"{name}.{number}" for number in live)]
    return parts, needed


def stored_views(parts: Mapping[str, Part]) -> list[str]:
    return list(_read_head(bytes(parts["miner"])).bases)


def restore(
    views: Mapping[str, Question], sessions: SessionLimits | None, parts: Mapping[str, Part]
) -> Miner:
    """Go on with some of the stored views. Raises `SettingsError` if the state cannot serve one."""
    head = _read_head(bytes(parts["miner"]))
    if head.format == 1:  # It left the groups' field to the layout of the batches.
        for view, each in views.items():
            head.bases[view] |= {"group-by": each.group_by} if each.group_by else {}
    views = {view: _fitted(each, view, head.bases[view]) for view, each in views.items()}
    miner = Miner(views, sessions)
    scheduler, store = miner.scheduler, miner.scheduler.store
    scheduler.counters, scheduler.first_open = head.counters, head.first_open
    if head.clock:
        miner.clock, miner.opening = EventClock(miner.clock.grace, head.clock.state), head.opening
    fit = partial(spill_to_fit, store, scheduler.budget)
    notes = miner.segments.read(store, head.journal, _numbered("miner", parts), fit)
    for group, data in notes.items():
        note = msgspec.msgpack.decode(
            _note_of_1(data, head) if head.format == 1 else data, type=_Note
        )
        store.of(group).position = note.position
        for window in scheduler.windows:
            stored = note.progress[window.view]
            window.progress[group] = msgspec.msgpack.decode(stored, type=window.progress_type)
    if head.format == 1:
        store.vocabulary.respell(normal_name)
    store.renumber()
    if "keys" in parts:
        store.keys.restore(*_whole("keys", parts))
    if miner.sessions is not None and "sessions" in parts:
        miner.sessions.restore(*_whole("sessions", parts))
    return miner


def _read_head(data: bytes) -> _MinerHead:
    fields: dict[str, Any] = msgspec.msgpack.decode(data)
    if fields["format"] == 1:  # It has one view, which is named after its miner.
        basis = fields.pop("basis")
        data = msgspec.msgpack.encode(fields | {"bases": {basis["miner"]: basis}})
    elif fields["format"] != FORMAT:
        raise EbbmineError(
            f"the stored state has format {fields['format']}, and this ebbmine reads up to {FORMAT}"
        )
    head: _MinerHead = decoder_of(_MinerHead).decode(data)
    return head


def _note_of_1(data: bytes, head: _MinerHead) -> bytes:
    """Format 1 has the position at the start of the one view's progress."""
    tag, position, *progress = msgspec.msgpack.decode(data)
    return msgspec.msgpack.encode((position, dict.fromkeys(head.bases, (tag, *progress))))


def _fitted(settings: Question, view: str, stored: Mapping[str, str]) -> Question:
    """A slide that was left to its default stays what it was."""
    if settings.window and not settings.slide and stored.get("window") == str(settings.window):
        settings = settings.model_copy(update={"slide": parse_span(stored["slide"])})
    wanted = _basis(settings)
    for setting in {**wanted, **stored}:
        if (now := wanted.get(setting, "none")) != (was := stored.get(setting, "none")):
            whose = "" if view == settings.miner else f" of view {view}"
            raise SettingsError(
                f"{setting}{whose} is {now}, but the stored state was made with {was}"
            )
    return settings


def _basis(settings: Question) -> dict[str, str]:
    step = str(settings.step)
    if settings.fades:
        clock = {"half-life or decay": str(settings.half_life or settings.decay), "every": step}
    else:
        clock = {"window": str(settings.window), "slide": step}
    records = {
        "where": " and ".join(sorted(map(str, settings.where))),
        "group-by": settings.group_by,
        "value-field": settings.value_field,
        "from": settings.from_,
        "to": settings.to,
        "against": None if settings.earlier_slides else settings.against,
        "time-zone": settings.time_zone,
    }
    given = {setting: str(value) for setting, value in records.items() if value}
    return {"miner": settings.miner, **clock, "exclude": str(sorted(settings.exclude)), **given}


def _whole(name: str, parts: Mapping[str, Part]) -> tuple[bytes, dict[int, bytes]]:
    """A journal's head and pages."""
    return bytes(parts[name]), {page: bytes(it) for page, it in _numbered(name, parts).items()}


def _numbered(name: str, parts: Mapping[str, Part]) -> dict[int, Part]:
    start = f"{name}."
    return {int(each.removeprefix(start)): parts[each] for each in parts if each.startswith(start)}

"""A miner's whole state as named parts, in MessagePack. Most parts are written only once."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from .errors import EbbmineError, SettingsError
from .miner import Miner
from .windows.scheduler import Counters

FORMAT = 1


class _Stamp(Struct):
    format: int


class _Head(_Stamp):
    basis: dict[str, str]
    """The settings that the panes were made under."""
    counters: Counters
    first_open: int
    journal: bytes


def snapshot(miner: Miner) -> tuple[dict[str, bytes], list[str]]:
    """The parts that are new since the last snapshot, and the names of all that are needed."""
    scheduler, progress = miner.scheduler, {}
    for series in scheduler.store.gather():
        own = scheduler.windows[0].progress_of(series)
        own.position = series.position
        progress[series.group] = msgspec.msgpack.encode(own)
    written = miner.segments.write(scheduler.store, progress)
    head = _Head(FORMAT, _basis(miner), scheduler.counters, scheduler.first_open, written.head)
    snapshots = {"miner": written._replace(head=msgspec.msgpack.encode(head))}
    if miner.sessions is not None:
        snapshots["sessions"] = miner.sessions.snapshot()
    parts: dict[str, bytes] = {}
    needed = []
    for name, (top, fresh, live) in snapshots.items():
        parts |= {name: top} | {f"{name}.{number}": data for number, data in fresh.items()}
        needed += [name, *(f"{name}.{number}" for number in live)]
    return parts, needed


def restore(miner: Miner, parts: Mapping[str, bytes]) -> None:
    """Fill a new miner. Raises `SettingsError` if the state cannot serve its settings."""
    if (found := msgspec.msgpack.decode(parts["miner"], type=_Stamp).format) != FORMAT:
        raise EbbmineError(f"the stored state has format {found}, and this ebbmine reads {FORMAT}")
    head, scheduler = msgspec.msgpack.decode(parts["miner"], type=_Head), miner.scheduler
    for setting, value in _basis(miner).items():
        if (stored := head.basis.get(setting)) != value:
            raise SettingsError(
                f"{setting} is {value}, but the stored state was made with {stored}"
            )
    scheduler.counters, scheduler.first_open = head.counters, head.first_open
    window, store = scheduler.windows[0], scheduler.store
    for group, data in miner.segments.read(store, head.journal, _numbered("miner", parts)).items():
        window.progress[group] = msgspec.msgpack.decode(data, type=window.progress_type)
        store.of(group).position = window.progress[group].position
    store.renumber()
    if miner.sessions is not None:
        miner.sessions.restore(parts["sessions"], _numbered("sessions", parts))


def _basis(miner: Miner) -> dict[str, str]:
    settings, step = miner.settings, str(miner.scheduler.step)
    if miner.name == "window":
        clock = {"window": str(settings.window), "slide": step}
    else:
        clock = {"half-life or decay": str(settings.half_life or settings.decay), "every": step}
    return {"miner": miner.name, **clock, "exclude": str(sorted(settings.exclude))}


def _numbered(name: str, parts: Mapping[str, bytes]) -> dict[int, bytes]:
    start = f"{name}."
    return {int(each.removeprefix(start)): parts[each] for each in parts if each.startswith(start)}

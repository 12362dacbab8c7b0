"""Knowing when numba has to compile, which only a first run does."""

import logging
from collections.abc import Callable
from functools import cache

from numba.core import event

log = logging.getLogger(__name__)


class _Listener(event.Listener):
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell = tell

    def on_start(self, _: event.Event) -> None:
        self._tell()

    on_end = on_start


def on_compiling(tell: Callable[[], None]) -> None:
    """Call `tell` before and after each compilation. Loading from numba's cache is none."""
    event.register("numba:compile", _Listener(tell))


def announce_compiling() -> None:
    @cache
    def say_once() -> None:
        log.info("compiling for this machine, which takes a while but is done only once")

    on_compiling(say_once)

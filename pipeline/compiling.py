"""A word to the user when numba has to compile, which only a first run does."""

import logging

from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            log.info("compiling for this machine, which takes a while but is done only once")

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compiling() -> None:
    """Code that is loaded from numba's cache raises no event."""
    event.register("numba:compile", _Announcer())

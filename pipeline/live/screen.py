"""A view that is redrawn in place in a terminal, and printed now and then elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live

PLAIN_WIDTH = 110


class Screen:
    def __init__(
        self, console: Console, draw: Callable[[Console], RenderableType], plain_seconds: float
    ) -> None:
        self.live = Live(console=console, auto_refresh=False, vertical_overflow="crop")
        self.is_live = console.is_interactive
        self._console, self._draw, self._plain_seconds = console, draw, plain_seconds
        self._shown: object = None
        self._printed_at = -plain_seconds

    def show(self, version: object, last: bool = False) -> None:
        """Draw, if `version` or the terminal's size is not what it was last time."""
        state = (version, self._console.size)
        if state == self._shown:
            return
        if self.is_live:
            self.live.update(self._draw(self._console), refresh=True)
        elif last or time.monotonic() - self._printed_at >= self._plain_seconds:
            self._console.print(self._draw(self._console), "")
            self._printed_at = time.monotonic()
        else:
            return
        self._shown = state


@contextmanager
def open_screen(
    draw: Callable[[Console], RenderableType], plain_seconds: float
) -> Iterator[Screen]:
    """Without a terminal, a view is printed at most once in `plain_seconds`."""
    console = Console(width=None if sys.stdout.isatty() else PLAIN_WIDTH, highlight=False)
    screen = Screen(console, draw, plain_seconds)
    if not screen.is_live:
        yield screen
        return
    handlers = [each for each in logging.root.handlers if type(each) is logging.StreamHandler]
    shared = sys.stderr.isatty()
    with screen.live:
        # Live has replaced sys.stderr with one that prints above the view.
        before = [(each, each.setStream(sys.stderr)) for each in handlers if shared]
        try:
            yield screen
        finally:
            for handler, stream in before:
                handler.setStream(stream or handler.stream)

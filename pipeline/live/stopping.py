"""Ending a command that runs until it is told to."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ..kafka.connection import silence_client_logs

_UNDER_NOHUP = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
SIGNALS = (signal.SIGINT, signal.SIGTERM, *([] if _UNDER_NOHUP else [signal.SIGHUP]))


def interrupt_on_termination() -> None:
    """Until `run_until_stopped` takes over, let any signal unwind the stack as Ctrl-C does."""
    for number in SIGNALS:
        signal.signal(number, signal.default_int_handler)


def run_until_stopped(work: Coroutine[Any, Any, None], duration: timedelta | None = None) -> None:
    """A signal, or the end of `duration`, cancels the work once, so that it can clean up."""

    async def run() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def stop() -> None:
            if not task.cancelling():
                task.cancel()

        for number in SIGNALS:
            loop.add_signal_handler(number, stop)
        if duration is not None:
            loop.call_later(duration.total_seconds(), stop)
        with suppress(asyncio.CancelledError):
            await task

    silence_client_logs()
    asyncio.run(run())

"""What a worker shows of its libraries' logs."""

import asyncio
import logging
from logging.handlers import BufferingHandler

from mode.utils.logging import flight_recorder

from ebbmine.pipeline.apps.library_logs import throttle_library_logs


def test_a_repeated_warning_is_shown_once_and_a_slow_rebalance_never(monkeypatch):
    handler, log = BufferingHandler(100), logging.getLogger("faust.app")
    monkeypatch.setattr(logging.getLogger(), "handlers", [handler])
    throttle_library_logs()

    async def outlast_the_session():
        flight_recorder(log, timeout=0).blush()

    asyncio.run(outlast_the_session())
    for attempt in range(3):
        log.warning("Attempt %d failed", attempt)
    assert [record.getMessage() for record in handler.buffer] == ["Attempt 0 failed"]

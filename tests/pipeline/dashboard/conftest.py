import asyncio
import os
import threading
import time
from contextlib import AsyncExitStack

import msgspec
import pytest
from browsers import launched

from ebbmine.pipeline.dashboard.server import serve
from ebbmine.pipeline.dashboard.settings import ServingSettings
from ebbmine.pipeline.kafka.reader import Published
from ebbmine.pipeline.live.following import Status
from ebbmine.pipeline.live.latest import Latest
from ebbmine.pipeline.writing.schema import AnyEvent


class Dashboard:
    """The real server, which a test hands events in place of Kafka."""

    def __init__(self):
        self.status = Status("shop")
        self._latest, self._stack, self._loop = Latest(), AsyncExitStack(), asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        serving = serve(
            ServingSettings(port=0, server_name="Reports.example"),
            self._latest,
            lambda: self.status,
        )
        self.url = self._run(self._stack.enter_async_context(serving))

    def show(self, *events, age=0, seeks_changes=None):
        async def add():
            for event in msgspec.convert(events, list[AnyEvent]):
                self._latest.add([Published(event, time.time() - age, seeks_changes)])

        self._run(add())

    def stop_serving(self):
        self._run(self._stack.aclose())

    def close(self):
        self.stop_serving()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


@pytest.fixture
def dashboard():
    served = Dashboard()
    yield served
    served.close()


@pytest.fixture(scope="module")
def browser():
    with launched(os.environ.get("TEST_BROWSER", "chromium")) as started:
        yield started

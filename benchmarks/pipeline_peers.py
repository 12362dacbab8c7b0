"""The pipeline's peers. Each ends after COUNT messages: PEER BROKER TOPIC COUNT."""

import os
import sys
import tempfile
import time
import uuid
from collections import deque
from operator import itemgetter

WINDOW, SLIDE, SUPPORT_PERCENT = 50_000, 5_000, 1
TARGET = "http.status=500"


def faust_doing_nothing(broker, topic, count):
    import asyncio

    import faust

    async def run(folder):
        app = faust.App(
            f"peer-{uuid.uuid4().hex}",
            broker=f"kafka://{broker}",
            value_serializer="raw",
            web_enabled=False,
            topic_disable_leader=True,
            datadir=folder,
        )
        done = asyncio.Event()

        @app.agent(app.topic(topic))
        async def nothing(stream):
            left = count
            async for _ in stream:
                left -= 1
                if not left:
                    done.set()

        await app.start()
        await done.wait()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.new_event_loop().run_until_complete(run(folder))


def _quix(broker, topic, count, take):
    from quixstreams import Application

    with tempfile.TemporaryDirectory() as folder:
        app = Application(
            broker_address=broker,
            consumer_group=f"peer-{uuid.uuid4().hex}",
            auto_offset_reset="earliest",
            state_dir=folder,
            loglevel="WARNING",
        )
        left = count

        def on_message(value):
            nonlocal left
            take(value)
            left -= 1
            if not left:
                app.stop()

        app.dataframe(app.topic(topic, value_deserializer="json")).update(on_message)
        app.run()


def quix_decoding(broker, topic, count):
    _quix(broker, topic, count, id)


def quix_live(broker, topic, count):
    """Prints its CPU seconds once it has had a window's messages, and again at the end."""
    seen = 0

    def take(_):
        nonlocal seen
        seen += 1
        if seen in (WINDOW, count):
            print(time.process_time(), flush=True)

    _quix(broker, topic, count, take)


def _quix_mining(broker, topic, count, items_of, target=None):
    """It publishes nothing and keeps no checkpoint."""
    import fim

    window, seen = deque(maxlen=WINDOW), 0

    def take(value):
        nonlocal seen
        window.append(items_of(value))
        seen += 1
        if seen % SLIDE == 0:
            assert fim.fpgrowth(window, target="c", supp=SUPPORT_PERCENT)
            if target:  # Less than an explanation takes, which counts them in the others too.
                hits = [items for items in window if target in items]
                assert fim.fpgrowth(hits, target="c", supp=SUPPORT_PERCENT, zmax=4)

    _quix(broker, topic, count, take)


def quix_with_pyfim(broker, topic, count):
    _quix_mining(broker, topic, count, itemgetter("items"))


def quix_with_pyfim_on_requests(broker, topic, count):
    def items_of(request):
        return [f"{a}.{b}={value}" for a, part in request.items() for b, value in part.items()]

    _quix_mining(broker, topic, count, items_of, TARGET)


if __name__ == "__main__":
    peer, broker, topic, count = sys.argv[1:]
    globals()[peer](broker, topic, int(count))
    os._exit(0)  # Faust's threads would keep the process alive.

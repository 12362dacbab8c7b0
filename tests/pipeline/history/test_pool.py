"""The pool, with workers that load at once and answer as their questions' folders tell them."""

import asyncio
import sys

import pytest

from ebbmine.pipeline.history import pool
from ebbmine.pipeline.history.pool import Inquiry, WorkerPool

WORKER = f"""
import json, os, signal, struct, sys
if sys.argv[1] == "loading":
    signal.pause()
os.write(1, {pool.READY})
for line in sys.stdin:
    if json.loads(line)["folder"] == "endless":
        signal.pause()
    os.write(1, struct.pack({pool.HEADER.format!r}, 200, 2) + b"42")
"""
QUICK, ENDLESS = (Inquiry("ask", folder, {}, {}) for folder in ("quick", "endless"))


def with_workers(monkeypatch, kinds, seconds, check):
    """`check` gets the pool, and a queue of the processes that it has started."""
    started, start = asyncio.Queue(), pool._start

    async def noting():
        monkeypatch.setattr(pool, "COMMAND", (sys.executable, "-c", WORKER, kinds.pop(0)))
        started.put_nowait(worker := await start())
        return worker

    async def run():
        try:
            await check(workers := WorkerPool(seconds), started)
        finally:
            await workers.close()

    monkeypatch.setattr(pool, "_start", noting)
    monkeypatch.setattr(pool, "LINGER_SECONDS", 0)
    asyncio.run(run())


def test_a_question_is_stopped_when_its_time_is_up(monkeypatch):
    async def check(workers, started):
        status, body = await workers.ask(ENDLESS)
        assert (status, b"--ask-timeout" in body) == (422, True)
        assert (await started.get()).returncode == -9

    with_workers(monkeypatch, ["ready"], 0.01, check)


@pytest.mark.parametrize("ending", ["its asker leaves", "it is killed while free"])
def test_a_worker_that_has_ended_is_replaced(monkeypatch, ending):
    async def check(workers, started):
        await workers.ask(QUICK)
        worker = await started.get()
        if ending == "its asker leaves":
            asking = asyncio.create_task(workers.ask(ENDLESS))
            while not workers._free.empty():
                await asyncio.sleep(0)
            asking.cancel()
        else:
            worker.kill()
        assert await worker.wait() == -9
        assert await workers.ask(QUICK) == (200, b"42")

    with_workers(monkeypatch, ["ready"] * 3, 3600, check)


def test_no_question_waits_for_a_new_worker_once_an_old_one_is_free(monkeypatch):
    async def check(workers, started):
        assert await asyncio.gather(*map(workers.ask, [QUICK] * 5)) == [(200, b"42")] * 5
        assert started.qsize() == pool.WORKERS

    with_workers(monkeypatch, ["ready", "loading"], 3600, check)

"""A question ends with its budget or its asker. A named pipe as the manifest makes it endless."""

import asyncio
import os

from ebbmine.pipeline.history import workers
from ebbmine.pipeline.history.workers import Inquiry, WorkerPool


def test_a_question_is_stopped_when_its_time_is_up_or_its_asker_leaves(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "manifest")
    endless, started, start = Inquiry("ask", str(tmp_path), {}, {}), asyncio.Queue(), workers._start

    async def noting():
        started.put_nowait(worker := await start())
        return worker

    async def run():
        status, body = await WorkerPool(0.01).ask(endless)
        assert (status, b"--ask-timeout" in body) == (422, True)
        assert (await started.get()).returncode == -9

        asking = asyncio.create_task((pool := WorkerPool(3600)).ask(endless))
        worker = await started.get()
        asking.cancel()
        assert await worker.wait() == -9
        await pool.close()

    monkeypatch.setattr(workers, "_start", noting)
    monkeypatch.setattr(workers, "LINGER_SECONDS", 0)
    asyncio.run(run())

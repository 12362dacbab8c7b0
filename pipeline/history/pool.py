"""The processes in which questions run, so that one can be stopped, and holds up nothing else.

A worker reads an `Inquiry` from each line of its input. To its output it writes `READY` once, and
for each inquiry a `HEADER` and a body.
"""

import asyncio
import struct
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Literal, TypeVar

import msgspec

from ..writing.json_text import json_bytes

COMMAND = sys.executable, "-P", "-m", f"{__package__}.worker"
WORKERS = 2
LINGER_SECONDS = 1
"""A question whose asker has left may end within this, which is less than a new process takes."""
READY = b"\n"
HEADER = struct.Struct("<HQ")
"""Of an answer: its HTTP status, and the length of its body."""
COMPILING = 102
"""A status that starts the question's time again, since compiling is not counted."""

InquiryKind = Literal["ask", "answer", "trend", "examples", "suggestions"]
"""An `answer` is the page's `ask`, with the figures of its baseline."""

Result = TypeVar("Result")


class Inquiry(msgspec.Struct):
    kind: InquiryKind
    folder: str
    values: dict[str, Any]
    """The asker's settings."""
    defaults: dict[str, Any]
    limit: int = 0


class WorkerPool:
    """A question takes the worker that is free first: a busy one often is before a new one."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._turns, self._starting = asyncio.Semaphore(WORKERS), asyncio.Lock()
        self._asked = 0
        self._workers: set[Process] = set()
        self._free = asyncio.LifoQueue[Process]()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def ask(self, inquiry: Inquiry) -> tuple[int, bytes]:
        """The status and the body of its answer."""
        await self._turns.acquire()
        task = self._in_background(self._run(inquiry))
        task.add_done_callback(lambda _: self._turns.release())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(LINGER_SECONDS, task.cancel)
            raise

    async def provide(self, count: int) -> None:
        """Start a worker if there are fewer than so many. It is free once it has loaded."""
        async with self._starting:
            self._workers = {each for each in self._workers if each.returncode is None}
            if len(self._workers) < count:
                self._workers.add(worker := await _start())
                self._in_background(self._free_once_ready(worker))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*map(_stop, self._workers))

    def _in_background(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _free_once_ready(self, worker: Process) -> None:
        """One that fails to load is freed too, so that a question fails and does not wait."""
        assert worker.stdout
        await worker.stdout.read(len(READY))
        self._free.put_nowait(worker)

    async def _run(self, inquiry: Inquiry) -> tuple[int, bytes]:
        self._asked += 1
        try:
            await self.provide(self._asked)
            while (worker := await self._free.get()) not in self._workers:
                pass  # It died while it was free.
            return await self._answer(worker, inquiry)
        except TimeoutError:
            reason = f"took more than --ask-timeout, {self._seconds:g}s. Ask about less"
            return 422, json_bytes({"error": f"The question {reason}"})
        except asyncio.IncompleteReadError:
            return 500, json_bytes({"error": "The question failed: see the dashboard's log"})
        finally:
            self._asked -= 1

    async def _answer(self, worker: Process, inquiry: Inquiry) -> tuple[int, bytes]:
        """Unless it gives a whole answer, the worker is stopped."""
        assert worker.stdin
        assert worker.stdout
        try:
            worker.stdin.write(msgspec.json.encode(inquiry) + b"\n")
            status = COMPILING
            while status == COMPILING:
                async with asyncio.timeout(self._seconds):
                    status, length = HEADER.unpack(await worker.stdout.readexactly(HEADER.size))
            body = await worker.stdout.readexactly(length)
        except BaseException:
            await _stop(worker)
            raise
        self._free.put_nowait(worker)
        return status, body


async def _start() -> Process:
    """In a session of its own, so that Ctrl-C is left to the dashboard. It ends with its input."""
    return await asyncio.create_subprocess_exec(
        *COMMAND, stdin=PIPE, stdout=PIPE, start_new_session=True, limit=2**24
    )


async def _stop(worker: Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
    await worker.communicate()

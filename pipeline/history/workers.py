"""The processes in which questions run, so that one can be stopped, and holds up nothing else."""

import asyncio
import os
import struct
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any, Literal

import msgspec

from ..writing.json_text import json_bytes

WORKERS = 2
LINGER_SECONDS = 1
"""A question whose asker has left may end within this, which is less than a new process takes."""
HEADER = struct.Struct("<HQ")
"""Of an answer: its HTTP status, and the length of its body."""
COMPILING = 102
"""Time that goes into compiling is not the question's."""

InquiryKind = Literal["ask", "answer", "trend", "examples", "suggestions"]
"""An `answer` is the page's `ask`, with the figures of its baseline."""


class Inquiry(msgspec.Struct):
    kind: InquiryKind
    folder: str
    values: dict[str, Any]
    """The asker's settings."""
    defaults: dict[str, Any]
    limit: int = 0


class WorkerPool:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._turns = asyncio.Semaphore(WORKERS)
        self._idle: list[Process] = []
        self._running: set[asyncio.Task[tuple[int, bytes]]] = set()

    async def ask(self, inquiry: Inquiry) -> tuple[int, bytes]:
        """The status and the body of its answer."""
        await self._turns.acquire()
        self._running.add(task := asyncio.create_task(self._run(inquiry)))
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: self._turns.release())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(LINGER_SECONDS, task.cancel)
            raise

    async def prepare(self) -> None:
        """Start one now, so that the first question need not wait for its imports."""
        async with self._turns:
            if not (self._idle or self._running):
                self._idle.append(await _start())

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await asyncio.gather(*map(_stop, self._idle))

    async def _run(self, inquiry: Inquiry) -> tuple[int, bytes]:
        self._idle = [each for each in self._idle if each.returncode is None]
        worker = self._idle.pop() if self._idle else await _start()
        assert worker.stdin
        assert worker.stdout
        try:
            worker.stdin.write(msgspec.json.encode(inquiry) + b"\n")
            status = COMPILING
            while status == COMPILING:
                async with asyncio.timeout(self._seconds):
                    status, length = HEADER.unpack(await worker.stdout.readexactly(HEADER.size))
            body = await worker.stdout.readexactly(length)
        except TimeoutError:
            reason = f"took more than --ask-timeout, {self._seconds:g}s. Ask about less"
            return 422, json_bytes({"error": f"The question {reason}"})
        except asyncio.IncompleteReadError:
            return 500, json_bytes({"error": "The question failed: see the dashboard's log"})
        else:
            self._idle.append(worker)
            return status, body
        finally:
            if worker not in self._idle:
                await _stop(worker)


async def _start() -> Process:
    """In a session of its own, so that Ctrl-C is left to the dashboard. It ends with its input."""
    command = sys.executable, "-P", "-m", f"{__package__}.answering"
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, env=variables, start_new_session=True, limit=2**24
    )


async def _stop(worker: Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
    await worker.communicate()

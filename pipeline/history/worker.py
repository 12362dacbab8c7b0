"""The program of the processes that `pool.py` starts."""

import gc
import os
import sys

import msgspec

from ..cli import tune_process
from ..writing.json_text import json_bytes
from .pool import COMPILING, HEADER, READY, Inquiry


def main() -> None:
    tune_process()
    os.nice(5)  # The miners and the live page come first.
    from ...gpu_kernels.bitmap import blank_columns
    from ..compiling import on_compiling
    from .answering import respond

    blank_columns(0, 0)  # The first call of any kernel takes half a second.
    on_compiling(lambda: _send(HEADER.pack(COMPILING, 0)))
    gc.freeze()  # So that the collection after each answer has little to look at.
    _send(READY)
    for line in sys.stdin.buffer:
        status, answer = respond(msgspec.json.decode(line, type=Inquiry))
        body = json_bytes(answer)
        _send(HEADER.pack(status, len(body)), body)
        del answer, body
        gc.collect()


def _send(*parts: bytes) -> None:
    sys.stdout.buffer.writelines(parts)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()

"""A disk for spilled values that can be watched, and can fill up."""

import errno
import os
from types import SimpleNamespace

from ebbmine.models.store import spill


class WatchedDisk:
    """Values are cut small, so that a few thousand rows take the path of millions."""

    def __init__(self, monkeypatch, room=float("inf")):
        self.room, self.written, self.read = room, 0, 0
        calls = SimpleNamespace(pwrite=self._write, pread=self._read, getpid=os.getpid)
        monkeypatch.setattr(spill, "os", calls)
        monkeypatch.setattr(spill, "_LEAST_BUNDLE", 2**13)

    def _write(self, descriptor, data, at):
        if self.written >= self.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        done = os.pwrite(descriptor, data[: min(len(data), self.room - self.written)], at)
        self.written += done
        return done

    def _read(self, descriptor, length, at):
        self.read += length
        return os.pread(descriptor, length, at)

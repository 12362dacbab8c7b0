"""Ports of loopback for a server that another process will start."""

import random
import socket
from itertools import cycle, islice

from ..models.errors import EbbmineError

LOOPBACK = "127.0.0.1"
# Seconds pass before such a server listens, and again when it restarts. From 32768 up, any
# outgoing connection could take its port in that time.
SPARE = range(20_000, 30_000)

# A port comes up again only after all the others. Each process starts at its own place.
_in_turn = islice(cycle(SPARE), random.SystemRandom().randrange(len(SPARE)), None)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def spare_port(count: int = 1) -> int:
    """The first of so many free ports in a row."""
    for _ in SPARE:
        ports = list(islice(_in_turn, count))
        if ports == sorted(ports) and all(map(is_free, ports)):
            return ports[0]
    raise EbbmineError(f"No port is free from {SPARE[0]} to {SPARE[-1]}")


def usable_port(port: int) -> int:
    """The given port if it is free, or with 0, a spare one."""
    if port and not is_free(port):
        raise EbbmineError(f"Port {port} is taken or not allowed: choose another --port")
    return port or spare_port()

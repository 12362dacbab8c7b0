import socket
from itertools import cycle

from ebbmine.deploy import ports
from ebbmine.deploy.ports import LOOPBACK, spare_port


def test_spare_ports_do_not_repeat_and_lie_below_those_of_outgoing_connections():
    given = [first + each for first in map(spare_port, [3] * 100) for each in range(3)]
    assert len(set(given)) == 300
    assert max(given) < 32768  # Where Linux starts. macOS and Windows start at 49152.


def test_ports_in_a_row_are_all_free(monkeypatch):
    first = spare_port(6)
    monkeypatch.setattr(ports, "_in_turn", cycle(range(first, first + 6)))
    with socket.create_server((LOOPBACK, first + 1)):
        assert spare_port(3) == first + 3


def test_ports_in_a_row_do_not_go_round_the_end_of_the_range(monkeypatch):
    first = spare_port(4)
    monkeypatch.setattr(ports, "_in_turn", iter([first + 3, first, first + 1, first + 2]))
    assert spare_port(2) == first + 1

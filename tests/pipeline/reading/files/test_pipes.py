"""Standard input is mined as it comes."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbmine import InputError
from ebbmine.pipeline.reading.files.reader import read_files
from ebbmine.pipeline.reading.settings import ReadingSettings


@pytest.fixture
def pipe(monkeypatch):
    """Writes to standard input, leaves it open, and gives the next baskets that are read."""
    monkeypatch.setattr("ebbmine.pipeline.reading.files.source.LONGEST_WAIT_SECONDS", 0.01)
    out, into = os.pipe()
    batches = []

    def write(text, **settings):
        os.write(into, text.encode())
        batches[:] = batches or [read_files(["-"], ReadingSettings(**settings))]
        batch = thread.submit(next, batches[0]).result(timeout=30).baskets
        return [batch.basket(row) for row in range(len(batch))]

    with os.fdopen(out) as stdin, ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr("sys.stdin", stdin)
        yield write
        os.close(into)


@pytest.mark.parametrize(
    ("first", "more", "settings"),
    [
        ("a,b\nc\nd,", "e\n", {}),
        ('["a","b"]\n["c"]\n["d",', '"e"]\n', {}),
        ("items\na b\nc\nd", " e\n", {"items_field": "items", "item_separator": " "}),
    ],
)
def test_whole_lines_are_read_while_the_pipe_stays_open(pipe, first, more, settings):
    assert pipe(first, **settings) == [{"a", "b"}, {"c"}]
    assert pipe(more) == [{"d", "e"}]


def test_a_separator_that_shows_late_is_not_taken_into_an_item(pipe):
    assert pipe("a\nb\n") == [{"a"}, {"b"}]
    with pytest.raises(InputError, match=r"on line 3.*--separator"):
        pipe("a,b\n")


def test_mine_prints_a_report_before_its_input_ends():
    flags = ["--window", "2", "--slide", "2", "--min-count", "2", "--format", "jsonl"]
    command = [sys.executable, "-m", "ebbmine", "mine", "-", *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with ThreadPoolExecutor(1) as thread, subprocess.Popen(command, **pipes) as mine:
        try:
            mine.stdin.write(b"a,b\na\n")
            report = json.loads(thread.submit(mine.stdout.readline).result(timeout=120))
        finally:
            mine.stdin.close()
        assert mine.wait() == 0
    assert report["itemsets"] == [{"items": ["a"], "count": 2, "support": 1.0}]

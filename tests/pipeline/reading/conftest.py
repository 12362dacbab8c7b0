import re
import shlex
from argparse import ArgumentParser

import pytest

from ebbmine import InputError
from ebbmine.pipeline.flags import add_flags
from ebbmine.pipeline.reading.files.reader import read_files
from ebbmine.pipeline.reading.settings import ReadingSettings


@pytest.fixture
def read_batches(tmp_path):
    def read(content, name="data.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [each.baskets for each in read_files([str(path)], ReadingSettings(**settings))]

    return read


@pytest.fixture
def read(read_batches):
    """Saves a file and gives its baskets as sets."""
    return lambda *args, **settings: [
        batch.basket(row) for batch in read_batches(*args, **settings) for row in range(len(batch))
    ]


@pytest.fixture
def readings(read):
    """The baskets of a file by "", or if it is refused, by each set of flags that is offered."""
    add_flags(parser := ArgumentParser(), "mine")

    def run(content, name="data.csv", flags=""):
        def baskets(more):
            return read(content, name, **vars(parser.parse_args(shlex.split(f"{flags} {more}"))))

        try:
            return {"": baskets("")}
        except InputError as error:
            offered = re.findall(r"^  for .*?\], give (--.*)", str(error), re.MULTILINE)
            if not offered:
                raise
            return {each: baskets(each) for each in offered}

    return run


@pytest.fixture(params=["whole", "in small blocks"])
def any_block_size(request, monkeypatch):
    """Small blocks take a short file down the paths of a long one, the fast ones among them."""
    if request.param != "whole":
        monkeypatch.setattr("ebbmine.pipeline.reading.files.source.CHUNK_SIZE", 256)
        monkeypatch.setattr("ebbmine.pipeline.reading.files.lines.SMALLEST_BLOCK", 128)
        monkeypatch.setattr("ebbmine.pipeline.reading.files.lines.LARGE_BLOCK", 0)
